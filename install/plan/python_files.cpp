#include "install/plan/python_files.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"
#include "install/store/member_path.hpp"

#include <algorithm>
#include <array>

namespace lockstep {
namespace {

/// The lines of Python source that are not empty, comments or part of a docstring.
std::vector<std::string> lines_of_code(std::string_view source) {
    std::vector<std::string> code;
    std::string_view open_quotes;
    for (const std::string_view whole : split(source, '\n')) {
        std::string_view line = trim(whole);
        if (open_quotes.empty() && (line.starts_with(R"(""")") || line.starts_with("'''"))) {
            open_quotes = line.substr(0, 3);
            line.remove_prefix(3);
        }
        if (!open_quotes.empty()) {
            open_quotes = line.find(open_quotes) == std::string_view::npos ? open_quotes : "";
        } else if (!line.empty() && !line.starts_with('#')) {
            code.emplace_back(line);
        }
    }
    return code;
}

} // namespace

bool is_stray(std::string_view inside) {
    constexpr std::array<std::string_view, 7> anywhere{"conftest.py", "doc",  "docs", "example",
                                                       "examples",    "test", "tests"};
    constexpr std::array<std::string_view, 12> at_the_top{
        "__init__.py", "benchmark", "benchmarks", "LICENSES", "licenses", "noxfile.py",
        "samples",     "scripts",   "setup.py",   "test.py",  "testing",  "tests.py"};
    const std::vector<std::string_view> parts = split(inside, '/');
    const std::string name = to_lower(parts.back());
    const bool is_notice = starts_with_any(name, {"licen", "readme", "notice"});
    return contains(at_the_top, parts.front()) || name.starts_with("test_") ||
           std::ranges::any_of(parts, [&](auto part) { return contains(anywhere, part); }) ||
           (!is_code(name) && (parts.size() == 1 || is_notice));
}

std::string_view top_module(std::string_view inside) {
    return inside.substr(0, inside.find_first_of("/."));
}

bool is_code(std::string_view path) {
    return path.ends_with(".py") || path.ends_with(".so") || path.ends_with(".dylib") ||
           name_of(path).find(".so.") != std::string_view::npos;
}

PackageMarker package_marker(const FilePlan& plan, const PlannedFile& file) {
    constexpr std::uint64_t largest = 10'000;
    constexpr std::size_t longest_declaration = 20;
    if (name_of(file.path) != "__init__.py" || file.source == nullptr || file.size() > largest) {
        return PackageMarker::none;
    }
    const std::vector<std::string> code = lines_of_code(planned_text(plan, file));
    if (code.empty()) {
        return PackageMarker::blank;
    }
    const std::string text = code.size() <= longest_declaration ? join(code, " ") : "";
    if (contains_any(text, {"extend_path"})) {
        return PackageMarker::pkgutil;
    }
    return contains_any(text, {"declare_namespace"}) ? PackageMarker::pkg_resources
                                                     : PackageMarker::none;
}

} // namespace lockstep
