#include "install/store/entry_point.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

#include <algorithm>

namespace lockstep {
namespace {

bool is_identifier(std::string_view text) {
    return !text.empty() && !is_digit(text.front()) &&
           std::all_of(text.begin(), text.end(), [](char c) {
               return is_alphanumeric(c) || c == '_' || static_cast<unsigned char>(c) >= 0x80;
           });
}

bool is_dotted_name(std::string_view text) {
    return std::ranges::all_of(split(text, '.'), is_identifier);
}

bool is_file_name(std::string_view text) {
    return !text.empty() && text != "." && text != ".." && text.size() <= 255 &&
           std::none_of(text.begin(), text.end(), [](char c) {
               return c == '/' || c == '\\' || static_cast<unsigned char>(c) < 0x20 || c == 0x7f;
           });
}

} // namespace

EntryPoint EntryPoint::parse(std::string_view line) {
    const auto invalid = [line](const std::string& cause) {
        return Error(ErrorCode::invalid_source,
                     "invalid entry point `" + std::string(trim(line)) + "`", {cause});
    };
    const std::size_t equals = line.find('=');
    const std::size_t colon = line.find(':', equals);
    if (colon == std::string_view::npos) {
        throw invalid("expected `name = module:function`");
    }
    std::string_view function = trim(line.substr(colon + 1));
    if (function.ends_with(']')) {
        function = trim(function.substr(0, function.find('[')));
    }
    EntryPoint point{.name = std::string(trim(line.substr(0, equals))),
                     .module = std::string(trim(line.substr(equals + 1, colon - equals - 1))),
                     .function = std::string(function)};
    if (!is_file_name(point.name)) {
        throw invalid("the command must be a plain file name");
    }
    if (!is_dotted_name(point.module) || !is_dotted_name(point.function)) {
        throw invalid("the module and the function must be Python names");
    }
    return point;
}

std::vector<EntryPoint> parse_entry_points(std::string_view text) {
    std::vector<EntryPoint> points;
    bool in_scripts = false;
    for (const std::string_view raw : split(text, '\n')) {
        const std::string_view line = trim(raw);
        if (line.starts_with('[')) {
            const std::string_view group = trim(line.substr(1, line.find(']') - 1));
            in_scripts = group == "console_scripts" || group == "gui_scripts";
        } else if (in_scripts && !line.empty() && line.front() != '#' && line.front() != ';') {
            points.push_back(EntryPoint::parse(line));
        }
    }
    return points;
}

} // namespace lockstep
