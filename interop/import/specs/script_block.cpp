#include "interop/import/specs/script_block.hpp"

#include "base/text.hpp"
#include "interop/import/specs/newer_toml.hpp"
#include "interop/import/specs/pyproject.hpp"

#include <algorithm>

namespace lockstep::interop {
namespace {

/// PEP 723 wants the mark at the start of its line. An indented one is an example in a docstring.
bool is_block_mark(std::string_view line, std::string_view mark) {
    return line.starts_with('#') && to_lower(trim(line.substr(1))) == mark;
}

bool opens_script_block(std::string_view line) {
    return is_block_mark(line, "/// script");
}

/// The block's TOML, with each line where the script has it.
std::string toml_of_block(std::string_view text, const std::string& file) {
    const auto lines = split(text, '\n');
    const auto place_of = [&](auto line) {
        return Place{file, static_cast<unsigned>(line - lines.begin() + 1)};
    };
    const auto start = std::ranges::find_if(lines, opens_script_block);
    const auto end = std::find_if(start, lines.end(), [](std::string_view line) {
        return is_block_mark(line, "///") || !(line.starts_with('#') || trim(line).empty());
    });
    if (end == lines.end() || !end->starts_with('#')) {
        throw input_error(place_of(start), "this block is never closed", {},
                          "start each of its lines with `#`, and end it with a line `# ///`");
    }
    if (const auto second = std::find_if(start + 1, lines.end(), opens_script_block);
        second != lines.end()) {
        throw input_error(place_of(second), "the script has a second `# /// script` block", {},
                          "join the two");
    }
    std::string toml(place_of(start).line, '\n');
    for (auto line = start + 1; line != end; ++line) {
        toml.append(trim(*line).substr(line->starts_with('#') ? 1 : 0)).append("\n");
    }
    return toml;
}

} // namespace

bool has_script_block(std::string_view text) {
    return std::ranges::any_of(split(text, '\n'), opens_script_block);
}

void read_script_block(SpecReading& reading, std::string_view text) {
    const TomlValue block = parse_newer_toml(toml_of_block(text, reading.file), reading.file);
    TomlValue project{.file = block.file};
    TomlValue document{.file = block.file};
    for (const TomlValue& value : block.items) {
        if (value.has_key("tool")) {
            document.add(value.key, value);
        } else if (value.has_key("dependencies") || value.has_key("requires-python")) {
            project.add(value.key, value);
        } else if (nearest(to_lower(value.key), {"dependencies", "requires-python"})) {
            throw value.unknown_key({"dependencies", "requires-python"});
        } else {
            reading.note(value.place(), "`" + value.key + "` has no meaning in a script's block");
        }
    }
    document.add("project", std::move(project));
    read_pyproject_tables(reading, document);
}

} // namespace lockstep::interop
