"""The tensor cores' matrix products, and transposing a tile."""

from gcl_sampler._native._emulator import Element, Input
from gcl_sampler.emulator.lowering.assembler import Product, Value
from gcl_sampler.emulator.lowering.decoder import Decoder, Lowering, Unsupported
from gcl_sampler.emulator.lowering.halves import packed

# A modifier such as 16816 runs together the rows, the 8 columns and the depth.
_SHAPES = {f"{rows}8{depth}": (rows, depth) for rows in (8, 16) for depth in (4, 8, 16, 32, 64, 128, 256)}
_SMALL_INTEGERS = ("S8", "U8", "S4", "U4")


def _multiply(d: Decoder, product: Product) -> None:
    destination, a, b, c = (d.operand("register") for _ in range(4))
    if any(each.prefix or each.absolute for each in (a, b, c)) or {a.suffix, b.suffix} - {"", "ROW", "COL"}:
        raise Unsupported("an operand has an unknown modifier")
    if destination.name != "RZ":
        d.assembler.multiply_matrices(product, *(d.register(each.name) for each in (a, b, c, destination)))


def _real_product(d: Decoder) -> None:
    rows, depth = _SHAPES[d.option(("1684", "1688", "16816"))]
    total, factor = Element[d.option(("F16", "F32"))], Element[d.option(("BF16", "TF32"), "F16")]
    _multiply(d, Product(rows, depth, factor, factor, total))


def _eight_bit_product(d: Decoder) -> None:
    total = Element[d.option(("F16", "F32"))]
    left, right = (Element[d.option(("E4M3", "E5M2"))] for _ in range(2))
    _multiply(d, Product(*_SHAPES[d.option(("16816", "16832"))], left, right, total))


def _double_product(d: Decoder) -> None:
    d.flag("RN")
    _multiply(d, Product(*_SHAPES[d.option(("884",))], Element.F64, Element.F64, Element.F64))


def _integer_product(d: Decoder) -> None:
    left, right = (Element[d.option(_SMALL_INTEGERS)] for _ in range(2))
    _multiply(d, Product(*_SHAPES[d.option(_SHAPES)], left, right, Element.S32, saturates=d.flag("SAT")))


def _bit_product(d: Decoder) -> None:
    d.flag("POPC")
    differs = d.option(("XOR", "AND"), "XOR") == "XOR"
    _multiply(d, Product(*_SHAPES[d.option(_SHAPES)], Element.BIT, Element.BIT, Element.S32, differs=differs))


def transposed_tile(d: Decoder, tile: Value) -> Value:
    """An 8 x 8 tile of 16-bit numbers, two to a lane."""
    lane = d.input(Input.LANE)
    holder, start = (lane & 3) << 3 | lane >> 3, (lane & 4) << 2
    return packed(tile.of_lane(holder + 4 * row).field(start, 16) for row in range(2))


def _transpose(d: Decoder) -> None:
    d.option(("16",))
    d.option(("MT88",))
    d.write(d.destination(), transposed_tile(d, d.integer()))


LOWERINGS: dict[str, Lowering] = {
    "BMMA": _bit_product,
    "DMMA": _double_product,
    "HMMA": _real_product,
    "IMMA": _integer_product,
    "MOVM": _transpose,
    "QMMA": _eight_bit_product,
}
