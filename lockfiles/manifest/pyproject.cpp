#include "lockfiles/manifest/pyproject.hpp"

#include "base/text.hpp"
#include "base/text_encoding.hpp"

#include <algorithm>

namespace lockstep {
namespace {

bool is_lockstep_heading(std::string_view line) {
    std::string bare(line);
    std::erase_if(bare, [](char c) { return is_space(c) || c == '"' || c == '\''; });
    return starts_with_any(bare, {"[tool.lockstep]", "[tool.lockstep.", "[[tool.lockstep."});
}

} // namespace

bool has_lockstep_table(std::string_view bytes) {
    const std::string text = decode_unchecked(bytes);
    if (text.find("lockstep") == std::string::npos) {
        return false;
    }
    try {
        return member_at(TomlValue::parse(text, ""), "tool.lockstep") != nullptr;
    } catch (const Error&) {
        return std::ranges::any_of(split(text, '\n'), is_lockstep_heading);
    }
}

TomlValue lockstep_table(const TomlValue& document) {
    const TomlValue* own = member_at(document, "tool.lockstep");
    if (own == nullptr) {
        throw document.error("the file has no `[tool.lockstep]`", {},
                             "add it with `lockstep init --pyproject`");
    }
    own->as_table();
    TomlValue table = *own;
    table.key.clear();
    return table;
}

} // namespace lockstep
