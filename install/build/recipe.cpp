#include "install/build/recipe.hpp"

#include "base/document/toml_text.hpp"
#include "base/document/toml_value.hpp"
#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"
#include "install/build/checkouts.hpp"
#include "install/build/project_tools.hpp"
#include "install/build/source_tree.hpp"
#include "install/plan/choices.hpp"
#include "install/tree/activation.hpp"
#include "install/tree/system_python.hpp"
#include "lockfiles/lock/strict.hpp"
#include "lockfiles/spec/site.hpp"
#include "lockfiles/target_choice.hpp"
#include "platforms/probe/host.hpp"
#include "platforms/probe/modules.hpp"

#include <algorithm>
#include <array>
#include <fmt/format.h>

namespace lockstep {
namespace {

/// Changes when lockstep would build other bytes from the same inputs.
constexpr int recipe_format = 2;

/// How environment modules offer a compiler and its libraries.
constexpr std::array host_tool_variables{"CC",
                                         "CXX",
                                         "FC",
                                         "CPATH",
                                         "C_INCLUDE_PATH",
                                         "CPLUS_INCLUDE_PATH",
                                         "LIBRARY_PATH",
                                         "PKG_CONFIG_PATH",
                                         "CMAKE_PREFIX_PATH",
                                         "CUDA_HOME",
                                         "CUDA_PATH",
                                         "ROCM_PATH",
                                         "CARGO_HOME",
                                         "RUSTUP_HOME"};

/// What packages' instructions commonly put before `pip install`.
constexpr std::array steering_variables{"CFLAGS",
                                        "CMAKE_ARGS",
                                        "CPPFLAGS",
                                        "CUDACXX",
                                        "CXXFLAGS",
                                        "DS_BUILD_OPS",
                                        "FORCE_CUDA",
                                        "HDF5_DIR",
                                        "HDF5_MPI",
                                        "LDFLAGS",
                                        "MPICC",
                                        "SKBUILD_CMAKE_ARGS",
                                        "TORCH_CUDA_ARCH_LIST",
                                        "USE_CUDA"};

/// Whether `${NAME}` is sure to mean the build's own value, and so not the user's.
bool is_builds_own(std::string_view name, const LockedTarget& target,
                   const LockedPackage& package) {
    const bool is_cxx = is_one_of(name, {"CXX", "CXXFLAGS"});
    const auto is_activated_compiler = [is_cxx](const LockedPackage& each) {
        return each.name.str().starts_with(is_cxx ? "gxx_linux-" : "gcc_linux-") ||
               each.name.str().starts_with(is_cxx ? "clangxx_linux-" : "clang_linux-");
    };
    if (is_cxx || is_one_of(name, {"CC", "CFLAGS", "CPPFLAGS", "LDFLAGS", "CMAKE_ARGS"})) {
        return std::ranges::any_of(package.build_packages(), is_activated_compiler) ||
               std::ranges::any_of(target.packages, is_activated_compiler);
    }
    return is_one_of(name, {"PATH", "PREFIX", "CONDA_PREFIX", "TMPDIR", "MAKEFLAGS"}) ||
           contains(job_count_variables, name);
}

/// Whether the variable is set, and not by activating one of lockstep's environments.
bool is_users_own(const std::string& name, const Variables& user) {
    const std::string active = variable(user, "LOCKSTEP_ENVIRONMENT");
    return user.contains(name) &&
           (active.empty() || user.at(name).find(active) == std::string::npos);
}

/// The user's PATH without the environments in it, whose programs a build must not depend on.
std::string host_path(const Variables& user) {
    const std::string path = variable(without_active_environment(user), "PATH");
    const std::string venv = variable(user, "VIRTUAL_ENV");
    std::vector<std::string> folders;
    for (const std::string_view folder : split(path, ':')) {
        if (folder.starts_with('/') && (venv.empty() || folder != venv + "/bin")) {
            folders.emplace_back(folder);
        }
    }
    return folders.empty() ? "/usr/bin:/bin" : join(folders, ":");
}

/// Adds the host's tools to a recipe that locks no compiler, and describes them.
std::string adopt_host_tools(BuildRecipe& recipe, const Variables& user) {
    std::string description;
    for (const char* name : host_tool_variables) {
        if (user.contains(name)) {
            recipe.variables[name] = user.at(name);
            description += fmt::format("{}={}\n", name, user.at(name));
        }
    }
    // These differ from shell to shell, so the key has the compilers that they lead to instead.
    recipe.variables["PATH"] = host_path(user);
    if (user.contains("LD_LIBRARY_PATH")) {
        recipe.variables["LD_LIBRARY_PATH"] = user.at("LD_LIBRARY_PATH");
    }
    if (const std::string home = variable(user, "HOME"); !home.empty()) {
        recipe.variables.emplace("RUSTUP_HOME", home + "/.rustup");
        recipe.variables.emplace("CARGO_HOME", home + "/.cargo");
    }
    const std::string programs =
        fmt::format("{} {} {} cc c++ gcc g++ gfortran clang nvcc hipcc mpicc rustc",
                    variable(user, "CC"), variable(user, "CXX"), variable(user, "FC"));
    for (const std::string_view name : split_words(programs)) {
        if (const auto program = find_program(name, recipe.variables)) {
            std::error_code gone;
            description +=
                fmt::format("{} {} {} {}\n", name, fs::canonical(*program, gone).string(),
                            fs::file_size(*program, gone),
                            fs::last_write_time(*program, gone).time_since_epoch().count());
        }
    }
    return description;
}

/// The same name may be other software on another cluster, or after the site has changed it.
std::string describe_site(const SiteSoftware& site, const std::optional<Variables>& loaded) {
    std::string text = loaded ? "" : "without modules\n";
    for (const std::string& module : loaded ? site.modules : std::vector<std::string>()) {
        const std::string file = module_file(module, *loaded);
        text += fmt::format("module {} {}\n{}\n", full_module_name(module, *loaded), file,
                            leads_to_file(file) ? read_file(file) : "");
    }
    for (const ProvidedPackage& package : site.provided) {
        text += fmt::format("provided {}\n", provided_title(package));
    }
    return text;
}

/// Lets a login node without a GPU build for the target's.
void adopt_target_facts(BuildRecipe& recipe) {
    const auto capabilities = transformed(recipe.target.spec.facts.gpu, &Level::str);
    if (!capabilities.empty()) {
        recipe.variables["TORCH_CUDA_ARCH_LIST"] = join(capabilities, ";");
        recipe.variables["CUDAARCHS"] = replace_all(join(capabilities, ";"), ".", "");
    }
}

std::string describe_settings(const BuildRecipe& recipe, const Variables& user) {
    std::string text = "gpu " + variable(recipe.variables, "CUDAARCHS") + '\n';
    for (const auto* table : {&recipe.settings.variables, &recipe.settings.config_settings}) {
        for (const auto& [name, value] : *table) {
            text += name + '\0' + value + '\0';
            for (const std::string& used : referenced_variables(value)) {
                const bool is_own = is_builds_own(used, recipe.target, recipe.package);
                text += is_own ? "" : variable(user, used) + '\0';
            }
        }
        text += '\n';
    }
    return text;
}

std::string describe_environment(const BuildRecipe& recipe, const PackageSupply& supply) {
    const TargetSpec& spec = recipe.target.spec;
    const InstallChoices choices = overlaid(supply.choices, spec.environment.choices);
    std::string text = to_string(spec.facts.platform) + '\n';
    if (const auto& python = recipe.system_python) {
        text += fmt::format("{} {}\n", python->executable.string(), python->version);
    }
    std::vector<const LockedPackage*> tools =
        transformed(recipe.package.build_packages(), [](const auto& tool) { return &tool; });
    append_all(tools, recipe.lent);
    for (const LockedPackage* tool : tools) {
        text += tool->is_source() ? build_recipe(recipe.target, *tool, supply).key
                                  : tool->file()->hash().hex();
        text += contains(choices.allow_link_scripts, tool->name) ? " scripts\n" : "\n";
    }
    return text;
}

/// A source's tags count only until its version is locked.
std::string adopt_history(BuildRecipe& recipe, const PackageSupply& supply, const fs::path& local) {
    const LockedPackage& package = recipe.package;
    if (package.version.is_known() || package.kind() == PackageKind::sdist ||
        !find_program("git", supply.variables)) {
        return "";
    }
    fs::path repository = local / ".git";
    std::string commit = "HEAD";
    if (const LockedGit* git = package.git()) {
        commit = git->commit;
        repository = supply.sources.git().commit_history(package.url.value(), commit);
        recipe.history = repository;
    }
    return run_process({.arguments = {"git", "--git-dir=" + repository.string(), "describe",
                                      "--tags", "--long", "--always", commit},
                        .variables = {{"PATH", variable(supply.variables, "PATH")}}})
        .out;
}

void require_runnable(const BuildRecipe& recipe, const PackageSupply& supply) {
    try {
        // Without the accelerators, which a build does not need and which are slow to look for.
        const TargetFacts& facts = recipe.target.spec.facts;
        check_installable({.name = recipe.target.spec.name,
                           .facts = TargetFacts{.platform = facts.platform,
                                                .glibc = facts.glibc,
                                                .macos = facts.macos,
                                                .cpu = facts.cpu}},
                          HostProbe(supply.variables));
    } catch (const Error& error) {
        throw error.within(fmt::format("cannot build {} here", recipe.subject()))
            .with_hint(fmt::format("build on a machine of that target; `lockstep fetch --target "
                                   "{}` or `lockstep pack` takes along all that the build needs",
                                   recipe.target.spec.name));
    }
}

} // namespace

LockedTarget BuildRecipe::environment() const {
    LockedTarget section{
        .spec = target.spec, .python = target.python, .packages = package.build_packages()};
    for (const LockedPackage* tool : lent) {
        section.packages.push_back(*tool);
    }
    std::ranges::stable_sort(section.packages, {},
                             [](const auto& each) { return each.name.str(); });
    clear_strict_settings(section.spec.environment);
    section.spec.environment.variables.clear();
    section.spec.facts.ipu.clear();
    section.spec.site = {};
    return section;
}

std::string BuildRecipe::subject() const {
    return fmt::format("`{}`{}{}", package.name, package.version.is_known() ? " " : "",
                       package.version);
}

BuildRecipe build_recipe(const LockedTarget& target, const LockedPackage& package,
                         const PackageSupply& supply, RecipeUse use) {
    BuildRecipe recipe{.target = target,
                       .package = package,
                       .settings = target.spec.build_of(package.name),
                       .editable = is_editable(target, package),
                       .lent = project_tools(target, package.build_packages()),
                       .needs_modules = use == RecipeUse::install};
    const auto loaded = try_with_modules(target.spec.site.modules, supply.variables);
    const Variables& user = loaded ? *loaded : supply.variables;
    if (target.spec.interpreter == Interpreter::system && supply.system_python) {
        recipe.system_python = supply.system_python;
    } else if (target.spec.interpreter == Interpreter::system) {
        require_runnable(recipe, supply);
        const LockedTarget section = recipe.environment();
        recipe.system_python = choose_system_python(section, pythons_on_path(section, user), user);
    }
    recipe.has_locked_compiler = std::ranges::any_of(package.build_packages(), is_compiler_package);
    recipe.variables["PATH"] = "/usr/bin:/bin";
    adopt_target_facts(recipe);
    std::string how = fmt::format("{} {} {} {}\n", recipe_format, package.name, recipe.editable,
                                  package.source_build()->subdirectory);
    how += recipe.has_locked_compiler ? "" : adopt_host_tools(recipe, user);
    how += describe_settings(recipe, user) + describe_site(target.spec.site, loaded);
    std::string state = package.version.str() + '\n' + describe_environment(recipe, supply);
    fs::path local;
    if (package.kind() == PackageKind::path) {
        local = local_folder(package, supply.sources);
        how +=
            fmt::format("{} {} {}", local.string(), target.spec.name, !package.version.is_known());
        recipe.view = {.shipped = supply.for_others, .include = recipe.settings.include};
        state += local_folder_digest(local, recipe.view, recipe.editable).hex();
        recipe.in_place = recipe.editable ? local : fs::path();
    } else if (use == RecipeUse::install && has_checkout(target, package)) {
        recipe.in_place = checkout_folder(package, supply.sources);
        how += fmt::format("{} {}", recipe.in_place.string(), target.spec.name);
        state += checkout_state(recipe.in_place);
    } else {
        how += state;
    }
    state += adopt_history(recipe, supply, local);
    recipe.key = fmt::format("{}-{:.24}-{:.24}", store_anchor(package).hex(), Sha256::of(how).hex(),
                             Sha256::of(state).hex());
    return recipe;
}

std::map<std::string, std::string>
build_variable_marks(const LockedTarget& target, const Variables& inherited,
                     const std::map<std::string, std::string>& last) {
    if (std::ranges::none_of(target.packages, &LockedPackage::is_source)) {
        return {};
    }
    const std::vector<std::string>& modules = target.spec.site.modules;
    const auto loaded = try_with_modules(modules, inherited);
    const Variables& user = loaded ? *loaded : inherited;
    std::map<std::string, std::string> marks;
    if (loaded && !modules.empty()) {
        marks["modules"] = join(
            transformed(modules, [&](const auto& each) { return full_module_name(each, user); }),
            " ");
    } else if (last.contains("modules") && !modules.empty()) {
        marks["modules"] = last.at("modules");
    }
    const auto mark = [&](const std::string& name) {
        if (is_users_own(name, user)) {
            marks[name] = Sha256::of(without_secrets(user.at(name))).hex().substr(0, 16);
        } else if (last.contains(name)) {
            marks[name] = last.at(name);
        }
    };
    for (const LockedPackage* package : with_build_packages(target.packages)) {
        if (!package->is_source()) {
            continue;
        }
        const BuildSettings& settings = target.spec.build_of(package->name);
        for (const auto* table : {&settings.variables, &settings.config_settings}) {
            for (const auto& [key, value] : *table) {
                for (const std::string& name : referenced_variables(value)) {
                    // Others can read the marks, and a new token is no reason to build. Nor is
                    // the search path, which differs from shell to shell and from node to node.
                    if (!is_builds_own(name, target, *package) && !is_secret_name(name) &&
                        !is_secret_name(key) && name != "LD_LIBRARY_PATH") {
                        mark(name);
                    }
                }
            }
        }
    }
    return marks;
}

void require_buildable(const LockedTarget& target, const LockedPackage& package,
                       const PackageSupply& supply) {
    const BuildRecipe recipe{.target = target, .package = package};
    if (supply.no_build) {
        throw Error(ErrorCode::unsupported, fmt::format("cannot build {}", recipe.subject()),
                    {"that would run its code, which `--no-build` forbids"},
                    "drop `--no-build`, or require a version that has a wheel or a conda package");
    }
    require_runnable(recipe, supply);
}

void warn_of_unpassed_variables(const BuildRecipe& recipe, const PackageSupply& supply) {
    std::vector<std::string> names;
    std::string lines;
    const Variables of_modules =
        with_module_effects(recipe.target.spec.site.modules, supply.variables, {});
    for (const char* name : steering_variables) {
        const std::string value = without_secrets(variable(supply.variables, name));
        const std::string* entry = find_in(recipe.settings.variables, std::string(name));
        const bool is_hidden = entry != nullptr && contains(referenced_variables(*entry), name) &&
                               is_builds_own(name, recipe.target, recipe.package) &&
                               entry->find(value) == std::string::npos;
        if (!value.empty() && is_users_own(name, supply.variables) && !of_modules.contains(name) &&
            (entry == nullptr || is_hidden)) {
            names.emplace_back(name);
            lines += fmt::format("\n{} = {}", name,
                                 toml_quote(is_hidden ? *entry + ' ' + value : value));
        }
    }
    if (!names.empty()) {
        const ManifestFile& manifest = recipe.target.spec.manifest;
        supply.reporter.warning(
            fmt::format("the build of {} does not see your {}", recipe.subject(),
                        list_in_words(each_in_backticks(names))),
            fmt::format(
                "if it should, set this in {} and run `lockstep lock`:\n{}{}", manifest.name,
                manifest.heading("build." + toml_key(recipe.package.name) + ".variables"), lines));
    }
}

Sha256 store_anchor(const LockedPackage& package) {
    return package.kind() == PackageKind::path ? Sha256::of("folder of " + package.name.str())
                                               : package.file()->hash();
}

} // namespace lockstep
