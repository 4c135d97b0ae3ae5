#include <nanobind/nanobind.h>

#include "table.hpp"

namespace nb = nanobind;

NB_MODULE(_opcodes, module) {
    nb::list kinds, rows;
    for (const char* name : gcl::kKindNames) kinds.append(name);
    for (const gcl::OpcodeRow& row : gcl::kOpcodeTable)
        rows.append(nb::make_tuple(gcl::kKindNames[row.kind], row.family, row.unit, row.bases));
    module.attr("KINDS") = kinds;
    module.attr("ROWS") = rows;
}
