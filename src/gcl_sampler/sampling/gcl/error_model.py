"""How the prediction's misses differ between launches. These are all the method's fitted constants.

Let e_i = log(true cycles / predicted cycles) of launch i, and x_i its signature. The model is

    Var(e_i - e_j) = widening² |x_i - x_j| ^ roughness + noise_i + noise_j

A signature is the launch's axes, each multiplied by its scale. The noise is the variance among launches with
one signature, which differ in their addresses and in the state that they find the GPU in.
"""

from collections.abc import Mapping
from typing import Annotated, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from gcl_sampler.plans.table import Floats
from gcl_sampler.support.errors import InputError

_Constant = Annotated[float, Field(ge=0, le=1e6)]


class ErrorModel(BaseModel):
    """The pipeline's `calibrate` stage fits these and stores them with the encoder.

    The defaults are where that fit starts, and serve an encoder that was never calibrated.
    """

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    # The scales of the axes, which `sign.axes` defines.
    code: _Constant = 0.04
    size: _Constant = 0.06
    response: _Constant = 0.15
    miss_share: _Constant = 0.1
    miss_delay: _Constant = 0.02
    load: _Constant = 0.01
    # 2 is a smooth trend, and 1 a random walk.
    roughness: Annotated[float, Field(ge=0.5, le=2)] = 1.2
    # The weights of the sources of noise, which `sign.noise_sources` defines.
    base_noise: _Constant = 4e-6
    issue_noise: _Constant = 0.002
    l2_noise: _Constant = 0.05
    dram_noise: _Constant = 0.05
    # The prediction misses more on programs that it was not trained on, by this factor.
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

    def gap_variances(self, these: Floats, those: Floats) -> Floats:
        """[these, those]: Var(e_i - e_j) between signatures, without the noise."""
        # Close to the origin, the expansion of the squared distance loses no digits.
        these, those = these - those[0], those - those[0]
        squares = np.square(these).sum(axis=1)[:, None] + np.square(those).sum(axis=1) - 2 * these @ those.T
        variances: Floats = self.widening**2 * np.maximum(squares, 0) ** (self.roughness / 2)
        return variances
