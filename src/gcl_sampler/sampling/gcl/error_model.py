"""How the prediction's misses differ between launches. These are all the method's fitted constants.

Let e_i = log(true cycles / predicted cycles) of launch i, and x_i its signature. The model is

    Var(e_i - e_j) = widening² deviation_i deviation_j |x_i - x_j| ^ roughness + noise_i + noise_j

A signature is the launch's axes, each multiplied by its scale. The deviation is how unsure the encoder says
that its prediction is. The noise is the variance among launches with one signature, which differ in their
addresses and in the state that they find the GPU in.
"""

from collections.abc import Mapping
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from gcl_sampler.support.errors import InputError

_Constant = Annotated[float, Field(ge=0, le=1e6)]


class ErrorModel(BaseModel):
    """The pipeline's `calibrate` stage fits these and stores them with the encoder.

    The defaults are where that fit starts, and serve an encoder that was never calibrated.
    """

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    # The scales of the axes, which `sign.axes` defines.
    code: _Constant = 0.6
    size: _Constant = 1.5
    work: _Constant = 0.2
    response: _Constant = 8.0
    cold: _Constant = 15.0
    # 2 is a smooth trend, and 1 a random walk.
    roughness: Annotated[float, Field(ge=0.5, le=2)] = 1.1
    # The weights of the sources of noise, which `sign.noise_sources` defines.
    base_noise: _Constant = 4e-6
    issue_noise: _Constant = 0.002
    l2_noise: _Constant = 0.05
    dram_noise: _Constant = 0.05
    # Whole plans err by this factor more than pairs of launches suggest, since misses have heavy tails.
    widening: Annotated[float, Field(ge=0.01, le=100)] = 1.0
    # The further factor for a plan that is carried to the traces of another GPU.
    carried_widening: Annotated[float, Field(ge=1, le=100)] = 1.5

    @classmethod
    def of(cls, constants: Mapping[str, float]) -> Self:
        try:
            return cls.model_validate(constants)
        except ValidationError as error:
            name = error.errors()[0]["loc"][0]
            raise InputError(f"the encoder's constant {name!r} for the sampler is out of range.") from error
