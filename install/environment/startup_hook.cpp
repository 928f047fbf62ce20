#include "install/environment/startup_hook.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"
#include "install/plan/layout.hpp"
#include "install/tree/bytecode.hpp"
#include "lockfiles/lock/strict.hpp"
#include "lockfiles/spec/variable_template.hpp"
#include "packages/pypi/version.hpp"
#include "platforms/numerics.hpp"

#include <algorithm>
#include <array>
#include <fcntl.h>
#include <fmt/format.h>
#include <span>
#include <sys/stat.h>

namespace lockstep {
namespace embedded {
std::string_view hook_init();
std::string_view hook_bytecode();
std::string_view hook_choice();
std::string_view hook_manifest();
std::string_view hook_node();
std::string_view hook_pip_guard();
std::string_view hook_sources();
std::string_view hook_strict();
std::string_view hook_variables();
} // namespace embedded

namespace {

/// In ASCII, since `site` reads a .pth file in the locale's encoding. Any other byte is written as
/// the surrogate that stands for it in `os.environ` (PEP 383).
std::string python_text(std::string_view text) {
    std::string literal = "'";
    for (const unsigned char byte : text) {
        const bool is_plain = byte >= ' ' && byte <= '~' && byte != '\'' && byte != '\\';
        literal += is_plain ? std::string(1, static_cast<char>(byte))
                            : fmt::format("\\u{:04x}", byte < 0x80 ? byte : 0xdc00 + byte);
    }
    return literal + '\'';
}

std::string python_optional(const std::optional<std::string>& text) {
    return text ? python_text(*text) : "None";
}

std::string python_parts(const std::vector<VariablePart>& parts) {
    std::string list = "[";
    for (const VariablePart& part : parts) {
        list += fmt::format("({}, {}, {}, {}, {}), ", python_text(part.name),
                            python_text(part.before), python_text(part.after),
                            python_optional(part.fallback), python_parts(part.otherwise));
    }
    return list + ']';
}

/// Empty if there are no variables.
std::string python_variables(const TargetSpec& spec) {
    std::string list;
    for (const VariableTemplate& entry : variable_templates(spec)) {
        list += fmt::format("({}, {}), ", python_text(entry.name), python_parts(entry.parts));
    }
    return list;
}

std::string stamp_of(const std::string& variables, const fs::path& prefix) {
    return Sha256::of(prefix.string() + '\n' + variables).hex().substr(0, 16);
}

/// What /proc/cpuinfo holds, one of which check_strict_numerics demands.
const char* cpu_signs(Platform platform) {
    return platform == Platform::linux_64        ? "['avx2']"
           : platform == Platform::linux_ppc64le ? "['POWER9', 'POWER1', 'Power1']"
                                                 : "[]";
}

/// The members of the settings that hook/strict.py reads, each followed by a comma.
std::string strict_settings(const LockedTarget& target) {
    std::string settings = target.spec.environment.deterministic ? "" : "'deterministic': False, ";
    if (is_strict(target.spec)) {
        settings +=
            fmt::format("'libm': {}, 'cpu_signs': {}, 'pins': {{", target.libm ? "True" : "False",
                        cpu_signs(target.spec.facts.platform));
        for (const StrictVariable& pin : strict_pins(target)) {
            settings += fmt::format("'{}': {}, ", pin.variable, python_optional(pin.value));
        }
        settings += "}, ";
    }
    return settings;
}

bool can_run_hook(const TreeRequest& request) {
    return !site_packages_of(request.target, request.options).empty() && request.target.python &&
           *request.target.python >= pypi::Version::parse("3.6");
}

std::string python_settings(const TreeRequest& request) {
    const TargetSpec& spec = request.target.spec;
    std::string settings = fmt::format(
        "'folder_variable': '{}'", request.options.system_python ? "VIRTUAL_ENV" : "CONDA_PREFIX");
    if (const std::string variables = python_variables(spec); !variables.empty()) {
        settings += fmt::format(", 'variables': [{}], 'stamp': '{}'", variables,
                                stamp_of(variables, request.link));
    }
    return '{' + strict_settings(request.target) + settings + '}';
}

std::array<std::pair<const char*, std::string_view>, hook_module_count> hook_modules() {
    return {{
        {"__init__", embedded::hook_init()},
        {"bytecode", embedded::hook_bytecode()},
        {"choice", embedded::hook_choice()},
        {"manifest", embedded::hook_manifest()},
        {"node", embedded::hook_node()},
        {"pip_guard", embedded::hook_pip_guard()},
        {"sources", embedded::hook_sources()},
        {"strict", embedded::hook_strict()},
        {"variables", embedded::hook_variables()},
    }};
}

struct HookFile {
    std::string path; ///< in the tree
    std::string text;
    bool is_program = false;
};

/// Leaves the answer to hook/pip_guard.py.
constexpr const char* pip_script = R"(#!/bin/sh
exec "${0%/*/*}/bin/python" -m pip "$@"
)";

std::vector<HookFile> pip_scripts(const TreeRequest& request) {
    std::vector<HookFile> files;
    const std::array<std::string, pip_script_count> endings{
        "", "3", minor_version(request.target.python->str())};
    for (const std::string& ending : endings) {
        files.push_back({fmt::format("{}/pip{}", pip_scripts_folder, ending), pip_script, true});
    }
    return files;
}

/// The .pth file comes last, so that it never starts a hook that is incomplete.
std::vector<HookFile> hook_files(const std::string& generation, const TreeRequest& request) {
    const std::string site = site_packages_of(request.target, request.options);
    if (request.options.single_file || !can_run_hook(request)) {
        return {};
    }
    std::vector<HookFile> files;
    for (const auto& [name, text] : hook_modules()) {
        files.push_back(
            {fmt::format("{}/{}/{}.py", site, hook_package_name, name), std::string(text)});
    }
    append_all(files, pip_scripts(request));
    files.push_back(
        {fmt::format("{}/{}", site, hook_starter_name),
         fmt::format("import {0}; {0}.start('{1}', {2}, {3}, locals().get('known_paths'))\n",
                     hook_package_name, generation, python_text(site), python_settings(request))});
    return files;
}

bool is_in_place(const fs::path& tree, const HookFile& file) {
    return read_file_if_present(tree / file.path) == file.text;
}

/// Without it, a Python that may write no bytecode would start several milliseconds later.
std::vector<HookFile> hook_bytecode(const std::vector<HookFile>& files, const fs::path& tree,
                                    const TreeRequest& request, const PackageSupply& supply) try {
    const auto sources = transformed(std::span(files).first(hook_module_count), &HookFile::path);
    const StoredPackage compiled =
        compile_loose_sources(sources, startup_hook_digest(), tree, request, supply);
    return transformed(compiled.contents->files, [&compiled](const StoredFile& file) {
        return HookFile{file.path, read_file(compiled.folder / file.path)};
    });
} catch (const Error& error) {
    if (error.code() == ErrorCode::no_space) {
        throw;
    }
    supply.reporter.detail(fmt::format("the start-up hook gets no bytecode: {}", error.what()));
    return {};
}

void write_hook(const Prefix& prefix, const std::vector<HookFile>& files, const fs::path& tree,
                const TreeRequest& request, const PackageSupply& supply) {
    const fs::path site = (tree / files.back().path).parent_path();
    const std::array folders{site / hook_package_name, site / hook_package_name / "__pycache__",
                             tree / pip_scripts_folder};
    // The quick check takes a folder with another time for the sign of a change.
    std::vector<fs::path> untouched{site, tree};
    std::erase_if(untouched, [](const fs::path& folder) {
        struct stat status{};
        return ::stat(folder.c_str(), &status) != 0 || status.st_mtime != fixed_time;
    });
    struct stat before{};
    ::stat(site.c_str(), &before);
    for (const fs::path& folder : folders) {
        make_directories(folder);
        ::chmod(folder.c_str(), before.st_mode & 07777);
    }
    const auto place = [&](const HookFile& file) {
        if (!is_in_place(tree, file)) {
            const fs::path path = tree / file.path;
            prefix.replace_file(path, file.text, file_mode(file.is_program));
            ::chmod(path.c_str(), file_mode(file.is_program));
            try_set_time({AT_FDCWD, path.c_str()}, time_of_contents(Sha256::of(file.text)));
        }
    };
    std::ranges::for_each(files, place);
    std::ranges::for_each(hook_bytecode(files, tree, request, supply), place);
    append_all(untouched, folders);
    for (const fs::path& folder : untouched) {
        try_set_time({AT_FDCWD, folder.c_str()}, fixed_time);
    }
}

/// Open to all, like /tmp, whoever can reach it; the umask has decided that.
constexpr mode_t uses_mode = 01777;

} // namespace

Sha256 startup_hook_digest() {
    Sha256Hasher hasher;
    for (const auto& [name, text] : hook_modules()) {
        hasher.update(text);
    }
    return hasher.finish();
}

std::vector<std::pair<std::string, std::string>> image_hook_files(const TreeRequest& request) {
    if (!is_strict(request.target.spec) || !can_run_hook(request)) {
        return {};
    }
    const std::string site = site_packages_of(request.target, request.options);
    std::vector<std::pair<std::string, std::string>> files{
        {fmt::format("{}/{}", site, hook_starter_name),
         fmt::format("import {0}.strict; {0}.strict.start({1}, {1}, {{{2}}})\n", hook_package_name,
                     python_text(request.prefix.string()), strict_settings(request.target))}};
    for (const auto& [name, text] : hook_modules()) {
        files.emplace_back(fmt::format("{}/{}/{}.py", site, hook_package_name, name), text);
    }
    return files;
}

fs::path shared_sources_file(const Prefix& prefix, const std::string& generation) {
    return prefix.note(generation + ".shared");
}

void list_shared_sources(const Prefix& prefix, const std::string& generation, const fs::path& tree,
                         Inventory sources) {
    std::erase_if(sources, [](const auto& entry) { return !entry.path.ends_with(".py"); });
    constexpr std::size_t run_size = 512;
    std::vector<std::string> parts(sources.size() / run_size + 1);
    const Folder root(tree);
    parallel_runs(sources.size(), run_size, [&](std::size_t begin, std::size_t end) {
        FolderCursor cursor(root);
        for (std::size_t i = begin; i < end; ++i) {
            const InventoryEntry& source = sources[i];
            const PathAt place = cursor.at(source.path);
            struct stat status{};
            if (::fstatat(place.folder, place.name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
                status.st_nlink > 1) {
                parts[begin / run_size] +=
                    fmt::format("\n{}\t{:.16} {} {}", source.path, source.sha256.hex(),
                                status.st_ino, source.package);
            }
        }
    });
    prefix.replace_file(shared_sources_file(prefix, generation), join(parts, "") + '\n', 0666);
}

void write_startup_files(const Prefix& prefix, const std::string& generation,
                         const TreeRequest& request, const fs::path& tree,
                         const PackageSupply& supply) {
    make_directories(prefix.uses());
    std::error_code another_owner;
    fs::permissions(prefix.uses(), static_cast<fs::perms>(uses_mode), fs::perm_options::add,
                    another_owner);
    const fs::path note = prefix.note(generation);
    if (!fs::exists(note)) {
        make_directories(note.parent_path());
        prefix.replace_file(note, link_mode_name(LinkMode::automatic), 0666);
        // The note's time is taken for that of the install, which is no longer known.
        try_set_time({AT_FDCWD, note.c_str()}, 0);
    }
    if (!fs::exists(shared_sources_file(prefix, generation))) {
        list_shared_sources(prefix, generation, tree, load_inventory(tree));
    }
    if (const std::vector<HookFile> files = hook_files(generation, request); !files.empty()) {
        write_hook(prefix, files, tree, request, supply);
    }
}

void write_hook_sources(const std::string& generation, const TreeRequest& request,
                        const fs::path& tree) {
    for (const HookFile& file : hook_files(generation, request)) {
        if (!file.is_program) {
            make_directories((tree / file.path).parent_path());
            write_file(tree / file.path, file.text);
        }
    }
}

void write_pip_scripts(const TreeRequest& request, const fs::path& tree) {
    if (!can_run_hook(request)) {
        return;
    }
    make_directories(tree / pip_scripts_folder);
    for (const HookFile& file : pip_scripts(request)) {
        write_file(tree / file.path, file.text);
        ::chmod((tree / file.path).c_str(), file_mode(true));
    }
}

bool has_startup_files(const Prefix& prefix, const std::string& generation,
                       const TreeRequest& request) {
    struct stat uses{};
    return ::stat(prefix.uses().c_str(), &uses) == 0 && (uses.st_mode & uses_mode) == uses_mode &&
           fs::exists(prefix.note(generation)) &&
           fs::exists(shared_sources_file(prefix, generation)) &&
           std::ranges::all_of(hook_files(generation, request), [&](const HookFile& file) {
               return is_in_place(request.prefix, file);
           });
}

void stamp_variables(const TargetSpec& spec, const fs::path& prefix, VariableChanges& changes) {
    if (const std::string variables = python_variables(spec); !variables.empty()) {
        changes["LOCKSTEP_VARIABLES"] = stamp_of(variables, prefix);
    }
}

} // namespace lockstep
