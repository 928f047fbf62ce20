#include "install/build/shipping.hpp"

#include "base/document/toml_text.hpp"
#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"
#include "base/text_encoding.hpp"
#include "install/build/diagnosis.hpp"
#include "install/build/own_project.hpp"
#include "install/build/source_tree.hpp"
#include "install/store/member_path.hpp"
#include "packages/pypi/name.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <functional>
#include <map>
#include <set>

namespace lockstep {
namespace {

std::string paths_in_words(const std::set<std::string>& paths) {
    return printable(list_first_in_words(each_in_backticks({paths.begin(), paths.end()}), 5));
}

bool has_word(std::string_view text, std::string_view word) {
    const auto continues = [text](std::size_t at) {
        return at < text.size() && (is_alphanumeric(text[at]) || text[at] == '_');
    };
    for (auto at = text.find(word); at != std::string_view::npos; at = text.find(word, at + 1)) {
        if ((at == 0 || !continues(at - 1)) && !continues(at + word.size())) {
            return true;
        }
    }
    return false;
}

/// Tells which of a project's ignored files its build uses as code. It goes by the files alone, so
/// the answer is the same whether or not the project was ever built here.
class CodeFinder {
public:
    CodeFinder(const fs::path& top, const LockedPackage& package,
               const std::set<std::string>& shipped)
        : top_(top), project_(project_folder(top, package)), name_(package.name),
          compiles_(std::ranges::any_of(shipped, is_compiled_source)) {
        for (const char* script : {"pyproject.toml", "setup.py", "setup.cfg", "CMakeLists.txt"}) {
            scripts_ += read_file_if_present(project_ / script).value_or("") + '\n';
        }
    }

    bool is_used(const std::string& path) const {
        const fs::path file = top_ / path;
        const fs::path inner = file.lexically_relative(project_);
        if (is_aside(inner)) {
            return false;
        }
        if (is_build_script(file)) {
            return !inner.has_parent_path() || (compiles_ && file.extension() != ".py");
        }
        if (is_compiled_source(file)) {
            return !is_cython_output(file) && (compiles_ || is_named(inner));
        }
        if (file.extension() == ".py") {
            return is_installed(inner) || is_named(inner);
        }
        // A project with sources to compile makes its libraries again.
        return !compiles_ && is_installed(inner) &&
               (path.ends_with(".so") || name_of(path).find(".so.") != std::string_view::npos);
    }

private:
    /// Build backends do not take these for packages to install.
    static bool is_aside(const fs::path& inner) {
        return is_one_of(inner.begin()->string(), {"test", "tests", "doc", "docs", "examples",
                                                   "benchmarks", "notebooks", "scripts"});
    }

    bool is_installed(const fs::path& inner) const {
        const fs::path first = *inner.begin();
        if (first == "..") {
            return false;
        }
        if (first == "src" || pypi::normalize_name(first.stem().string()) == name_) {
            return true;
        }
        for (fs::path folder = inner.parent_path(); !folder.empty();
             folder = folder.parent_path()) {
            if (path_exists(project_ / folder / "__init__.py")) {
                return true;
            }
        }
        return false;
    }

    /// Whether a build script names the file, or the module that it is.
    bool is_named(const fs::path& inner) const {
        const std::string module = fs::path(inner).replace_extension().string();
        return has_word(scripts_, inner.string()) ||
               (inner.extension() == ".py" && has_word(scripts_, replace_all(module, "/", ".")));
    }

    fs::path top_;
    fs::path project_;
    std::string name_;
    bool compiles_;
    std::string scripts_;
};

/// The outermost folder around `path` that is not shipped, else `path` itself.
std::string outermost_unshipped(const std::string& path, const std::set<std::string>& shipped) {
    std::string_view outermost = path;
    while (!folder_of(outermost).empty() && !shipped.contains(std::string(folder_of(outermost)))) {
        outermost = folder_of(outermost);
    }
    return std::string(outermost);
}

/// Of an ignored folder, only the kinds of file that are code are proposed.
Error missing_code(const LocalPackage& local, const std::set<std::string>& files,
                   const std::set<std::string>& shipped) {
    std::set<std::string> entries;
    for (const std::string& file : files) {
        const std::string outermost = outermost_unshipped(file, shipped);
        entries.insert(outermost == file
                           ? literal_pattern(file)
                           : fmt::format("{}/**/*{}", literal_pattern(outermost),
                                         literal_pattern(fs::path(file).extension().string())));
    }
    return {ErrorCode::invalid_input,
            fmt::format("`{}` would lack code on other machines", local.package->name),
            {fmt::format("its build here uses {}, which `.gitignore` names", paths_in_words(files)),
             "ignored files stay here unless `include` lists them; a `!` before an entry confirms "
             "that it should stay"},
            include_hint(local, "take that code along", {entries.begin(), entries.end()})};
}

/// The outermost folder around `path` that is neither `src` nor a package, else `path` itself.
std::string outermost_non_package(const std::string& path, const std::set<std::string>& packages) {
    std::size_t end = path.find('/');
    while (end != std::string::npos && packages.contains(path.substr(0, end))) {
        end = path.find('/', end + 1);
    }
    return path.substr(0, end);
}

/// The sizes of the shipped files and folders that hold other things than code, largest first.
/// What `include` speaks of does not count.
std::vector<std::pair<std::uint64_t, std::string>> data_sizes(const fs::path& top,
                                                              const FolderView& view) {
    const PathPatterns listed = PathPatterns::of_paths(view.include);
    std::set<std::string> packages{"src"};
    std::map<std::string, std::uint64_t> sizes;
    for (const auto& [path, kind] : project_files(top, view)) {
        if (kind == FoundEntry::Kind::folder && path_exists(top / path / "__init__.py")) {
            packages.insert(path);
        } else if (kind == FoundEntry::Kind::file && !path.ends_with(".py") &&
                   !is_compiled_source(path) &&
                   !listed.verdict(path, false, PathPatterns::Parents::count).has_value()) {
            std::error_code gone;
            const std::uint64_t size = fs::file_size(top / path, gone);
            sizes[outermost_non_package(path, packages)] += gone ? 0 : size;
        }
    }
    auto sorted = transformed(sizes, [](auto& each) { return std::pair(each.second, each.first); });
    std::ranges::stable_sort(sorted, std::greater(), [](auto& each) { return each.first; });
    return sorted;
}

/// Throws Error if much data would go along, and names the fewest entries that settle that.
void reject_bulk(const fs::path& top, const LocalPackage& local, const FolderView& view) {
    constexpr std::uint64_t most_data = 50'000'000;
    constexpr std::size_t most_named = 5;
    const auto sizes = data_sizes(top, view);
    std::uint64_t rest = 0;
    for (const auto& [size, name] : sizes) {
        rest += size;
    }
    std::vector<std::string> causes;
    std::vector<std::string> entries;
    for (const auto& [size, name] : sizes) {
        if (rest <= most_data) {
            break;
        }
        rest -= size;
        entries.push_back('!' + literal_pattern(name));
        if (causes.size() < most_named) {
            causes.push_back(fmt::format("`{}` holds {}", printable(name), format_size(size)));
        }
    }
    if (!entries.empty()) {
        causes.emplace_back("what `.gitignore` names stays here; if the package needs one of "
                            "these, list it in `include` without its `!`");
        throw Error(ErrorCode::invalid_input,
                    fmt::format("`{}` would take large files along that are no part of its code",
                                local.package->name),
                    causes, include_hint(local, "leave them here", entries));
    }
}

void reject_secrets_in_manifest(const fs::path& folder) {
    const std::string name = ManifestFile::pyproject().name;
    const std::string text = decode_unchecked(read_file(folder / name));
    for (const AddressSecret& secret : address_secrets(text)) {
        if (secret.is_literal()) {
            const auto before = secret.address.data() - text.data();
            const auto line = std::count(text.begin(), text.begin() + before, '\n') + 1;
            throw input_error(
                {name, static_cast<unsigned>(line)},
                fmt::format("the address of `{}` holds a secret", printable(secret.host)),
                {"this file goes to other machines with the project's code"},
                "write a variable such as `${INDEX_PASSWORD}` in its place, and set that");
        }
    }
}

} // namespace

std::vector<LocalPackage> local_packages(const LockedTarget& target) {
    std::vector<LocalPackage> found;
    for (const LockedPackage* package : with_build_packages(target.packages)) {
        if (package->folder() != nullptr) {
            found.push_back({&target, package});
        }
    }
    return found;
}

LockedTarget without_editables(LockedTarget target) {
    for (auto& [project, build] : target.spec.builds) {
        build.editable = false;
    }
    return target;
}

FolderView shipped_view(const fs::path& folder, const std::vector<LocalPackage>& packages,
                        Reporter& reporter) {
    FolderView view{.shipped = true};
    for (const auto& [target, package] : packages) {
        append_all(view.include, target->spec.build_of(package->name).include);
    }
    const fs::path top = fs::canonical(folder);
    std::set<std::string> shipped;
    for (const FoundEntry& entry : project_files(top, view)) {
        shipped.insert(entry.path);
    }
    const PathPatterns listed = PathPatterns::of_paths(view.include);
    std::set<std::string> ignored;
    std::set<std::string> outermost;
    for (const auto& [path, kind] : project_files(top, {.include = view.include})) {
        if (kind != FoundEntry::Kind::folder && !shipped.contains(path) &&
            !listed.verdict(path, false, PathPatterns::Parents::count).has_value()) {
            ignored.insert(path);
            outermost.insert(outermost_unshipped(path, shipped));
        }
    }
    if (ignored.empty()) {
        return view;
    }
    for (const LocalPackage& local : packages) {
        const CodeFinder finder(top, *local.package, shipped);
        std::set<std::string> code = ignored;
        std::erase_if(code, [&finder](const std::string& path) { return !finder.is_used(path); });
        if (!code.empty()) {
            throw missing_code(local, code, shipped);
        }
    }
    reporter.note(fmt::format("leaving out {} of `{}`, which `.gitignore` names; `include` in "
                              "`{}` takes files along",
                              paths_in_words(outermost), packages.front().package->name,
                              build_heading(*packages.front().target, *packages.front().package)));
    return view;
}

void check_travelling_project(const fs::path& folder, const LocalPackage& local,
                              const FolderView& view) {
    if (build_part_of_manifest(folder)) {
        reject_secrets_in_manifest(folder);
        reject_bulk(folder, local, view);
    }
}

std::string include_hint(const LocalPackage& local, const std::string& purpose,
                         const std::vector<std::string>& entries) {
    std::vector<std::string> all = local.target->spec.build_of(local.package->name).include;
    append_all(all, entries);
    return build_table_hint(
        *local.target, *local.package, purpose,
        fmt::format("include = [{}]", join(transformed(all, toml_quote), ", ")));
}

} // namespace lockstep
