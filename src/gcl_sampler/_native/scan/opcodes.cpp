#include "opcodes.hpp"

#include <unordered_map>

#include "text.hpp"

namespace gcl {

OpcodeTraits opcode_traits(std::string_view opcode) {
    static const auto kinds = [] {
        std::unordered_map<std::string_view, Kind> table;
        for (const OpcodeRow& row : kOpcodeTable)
            for (Cursor cursor(row.bases); !cursor.done();) table.emplace(cursor.token(), row.kind);
        return table;
    }();
    const std::string_view base = opcode.substr(0, opcode.find('.'));
    OpcodeTraits traits;
    if (const auto found = kinds.find(base); found != kinds.end()) traits.kind = found->second;
    traits.generic = base == "LD" || base == "ST" || base == "ATOM";
    traits.exits = base == "EXIT";
    traits.joins_block = base == "BAR";
    traits.paired = base == "LDGSTS";
    traits.bulk_copy = base[0] == 'U' && is_global(traits.kind);
    traits.warp_group = base.find("GMMA") != std::string_view::npos;
    traits.opens_replay = base == "REPLAY_START";
    traits.marker = traits.opens_replay || base == "REPLAY_END";
    return traits;
}

}  // namespace gcl
