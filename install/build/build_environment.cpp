#include "install/build/build_environment.hpp"

#include "base/os/limits.hpp"
#include "base/os/threads.hpp"
#include "base/os/workers.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"
#include "cache/upkeep.hpp"
#include "install/build/build_tree.hpp"
#include "install/build/diagnosis.hpp"
#include "install/build/project_tools.hpp"
#include "install/build/source_tree.hpp"
#include "install/build/wheel_checks.hpp"
#include "install/tree/activation.hpp"
#include "platforms/probe/modules.hpp"

#include <algorithm>
#include <array>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

namespace lockstep {

namespace embedded {
std::string_view backend_step();
std::string_view finish_wheel();
} // namespace embedded

namespace {

/// What built files call the build folder.
constexpr std::string_view neutral_root = "/lockstep-build";
constexpr std::uint64_t diagnosed_log_bytes = 1'000'000;
constexpr std::size_t shown_log_lines = 20;
constexpr std::size_t shown_line_size = 300;

/// They decide whether a build's own downloads work, not what it makes.
constexpr std::array network_variables{"http_proxy",    "https_proxy",    "no_proxy",
                                       "HTTP_PROXY",    "HTTPS_PROXY",    "NO_PROXY",
                                       "SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"};

constexpr std::array version_variables{"SETUPTOOLS_SCM_PRETEND_VERSION", "PDM_BUILD_SCM_VERSION",
                                       "POETRY_DYNAMIC_VERSIONING_BYPASS",
                                       "UV_DYNAMIC_VERSIONING_BYPASS", "PBR_VERSION"};

/// Leaves room for most caches' paths, and stays below the 255 bytes that conda packages allow.
constexpr std::size_t build_path_size = 160;
constexpr std::size_t room_for_names = 32;

/// Compiler flags are split at spaces and commas, and search paths at colons.
bool suits_builds(const std::string& path) {
    return path.size() + room_for_names <= build_path_size && std::ranges::all_of(path, [](char c) {
               return is_alphanumeric(c) || c == '/' || c == '.' || c == '_' || c == '-';
           });
}

/// Makes `copy` a further working tree of a repository, which stays as it is.
void attach_repository(const fs::path& copy, const fs::path& common, const std::string& head) {
    make_directories(copy / ".git");
    write_file_atomically(copy / ".git/commondir", common.string() + '\n');
    write_file_atomically(copy / ".git/HEAD", head);
}

/// Lets a copy of a local folder look to git as the folder does. False if that is no working tree.
bool attach_local_repository(const fs::path& folder, const fs::path& copy) {
    fs::path own = folder / ".git";
    if (leads_to_file(own)) {
        own = folder / trim(replace_all(read_file(own), "gitdir:", ""));
    }
    const std::optional<std::string> head = read_file_if_present(own / "HEAD");
    if (!head) {
        return false;
    }
    attach_repository(copy, own / trim(read_file_if_present(own / "commondir").value_or(".")),
                      *head);
    for (const auto& [from, to] : {std::pair(own / "index", copy / ".git/index"),
                                   {folder / ManifestFile().name, copy / ManifestFile().name},
                                   {folder / "lockstep.lock", copy / "lockstep.lock"}}) {
        if (const std::optional<std::string> bytes = read_file_if_present(from)) {
            write_file_atomically(to, *bytes);
        }
    }
    return true;
}

/// Tells setuptools-scm that every file is under version control, and so belongs in the wheel.
void mark_as_git_archive(const fs::path& project, const std::string& commit) {
    const fs::path sign = project / ".git_archival.txt";
    if (read_file_if_present(sign).value_or("$Format").find("$Format") != std::string::npos) {
        remove_tree(sign);
        write_file_atomically(sign,
                              "node: " + (commit.empty() ? std::string(40, '0') : commit) + '\n');
    }
}

void add_flag(Variables& variables, const char* name, const std::string& flag) {
    std::string& flags = variables[name];
    flags += (flags.empty() ? "" : " ") + flag;
}

/// setuptools takes a CFLAGS in place of Python's own, so none is made where there is none.
void add_prefix_maps(Variables& variables, const fs::path& root, bool is_recent) {
    const std::string flag = fmt::format("-f{}-prefix-map={}={}", is_recent ? "file" : "debug",
                                         root.string(), neutral_root);
    add_flag(variables, "CPPFLAGS", flag);
    for (const char* name : {"CFLAGS", "CXXFLAGS", "FFLAGS", "FORTRANFLAGS"}) {
        if (variables.contains(name)) {
            add_flag(variables, name, flag);
        }
    }
}

std::string quoted_log(std::string_view text) {
    const std::vector<std::string_view> lines = split(trim(text), '\n');
    std::string shown;
    for (std::size_t i = lines.size() - std::min(lines.size(), shown_log_lines); i < lines.size();
         ++i) {
        shown += "\n| " + printable(lines[i].substr(0, shown_line_size));
        shown += lines[i].size() > shown_line_size ? "..." : "";
    }
    return shown;
}

} // namespace

BuildFolder::BuildFolder(const Cache& cache, Reporter& reporter)
    : top_(cache.build_folders() / unique_suffix()),
      lock_(FileLock::acquire(top_.string() + ".lock", reporter)) {
    clear_killed_builds(cache);
    const fs::path work = fs::canonical(top_.parent_path());
    path_ = work / top_.filename();
    if (!suits_builds(work.string())) {
        const fs::path temporary = fs::canonical(fs::temp_directory_path());
        path_ = (suits_builds(temporary.string()) ? temporary : "/tmp") /
                (Cache::outside_build_prefix + top_.filename().string());
        fs::create_symlink(path_, top_);
    }
    if (::mkdir(path_.c_str(), 0700) != 0) {
        throw file_failure("create", path_);
    }
    path_ /= std::string(build_path_size - path_.string().size() - 1, '_');
    make_directories(path_);
}

BuildFolder::~BuildFolder() {
    // What stays keeps its lock file, by which the next build finds it.
    if (try_remove_tree(path_.parent_path()) && try_remove_tree(top_)) {
        lock_.release_and_remove();
    }
}

BuildEnvironment::BuildEnvironment(const BuildRecipe& recipe, const PackageSupply& supply,
                                   const std::string& purpose)
    : recipe_(recipe), supply_(supply), folder_(supply.cache, supply.reporter),
      prefix_(folder_.path() / "env"),
      log_(supply.cache.build_logs() / fmt::format("{}-{}-{:.8}.log", recipe.package.name, purpose,
                                                   Sha256::of(recipe.key).hex())) {
    for (const char* name : {"env", "home", "tmp", "out"}) {
        make_directories(folder_.path() / name);
    }
    try {
        build_tools_tree(recipe, prefix_,
                         folder_.is_in_cache() ? LinkMode::automatic : LinkMode::copy, supply);
    } catch (const Error& error) {
        throw error.within(
            fmt::format("cannot make the build environment of {}", recipe.subject()));
    }
    place_source();
    system_ = read_build_system(project_);
    set_plain_variables();
    activate();
    make_directories(log_.parent_path());
    write_file_atomically(log_, "");
    // A build may print any secret that it can read, and others may read the cache.
    fs::permissions(log_, fs::perms::owner_read | fs::perms::owner_write);
    write_file_atomically(folder_.path() / "backend_step.py", embedded::backend_step());
    write_file_atomically(folder_.path() / "finish_wheel.py", embedded::finish_wheel());
}

void BuildEnvironment::place_source() {
    const LockedPackage& package = recipe_.package;
    if (!recipe_.in_place.empty()) {
        project_ = project_folder(recipe_.in_place, package);
        return;
    }
    // versioneer reads the version from such a name.
    const fs::path copy =
        folder_.path() / fmt::format("{}-{}", package.name,
                                     package.version.is_known() ? package.version.str() : "source");
    copy_source(package, recipe_.view, supply_, copy);
    project_ = project_folder(copy, package);
    const std::string commit = package.git() != nullptr ? package.git()->commit : "";
    if (!recipe_.history.empty()) {
        attach_repository(copy, recipe_.history, commit + '\n');
        run_process({.arguments = {"git", "read-tree", "HEAD"},
                     .variables = {{"PATH", variable(supply_.variables, "PATH")}},
                     .directory = copy});
        return;
    }

    const bool is_attached = package.kind() == PackageKind::path &&
                             attach_local_repository(local_folder(package, supply_.sources), copy);
    if (!is_attached && !path_exists(project_ / "PKG-INFO") && package.version.is_known()) {
        mark_as_git_archive(project_, commit);
    }
}

void BuildEnvironment::set_plain_variables() {
    const Variables& user = supply_.variables;
    const fs::path& root = folder_.path();
    jobs_ = parse_unsigned(variable(user, "MAX_JOBS")).value_or(0);
    if (jobs_ == 0) {
        jobs_ = fitting_jobs(most_parallel_programs(usable_cores()), usable_memory(),
                             recipe_.settings.memory_per_job);
    }
    variables_ = recipe_.variables;
    variables_.insert({{"HOME", root / "home"},
                       {"TMPDIR", root / "tmp"},
                       {"GIT_CEILING_DIRECTORIES", root},
                       {"GIT_OPTIONAL_LOCKS", "0"},
                       {"SOURCE_DATE_EPOCH", std::to_string(fixed_time)},
                       {"TZ", "UTC"},
                       {"PYTHONUTF8", "1"},
                       {"PYTHONHASHSEED", "0"},
                       {"PYTHONUNBUFFERED", "1"},
                       {"PYTHONDONTWRITEBYTECODE", "1"},
                       {"PIP_NO_INDEX", "1"},
                       {"MAKEFLAGS", fmt::format("-j{}", jobs_)}});
    for (const char* name : job_count_variables) {
        variables_[name] = std::to_string(jobs_);
    }
    for (const char* name : network_variables) {
        if (user.contains(name)) {
            variables_[name] = user.at(name);
        }
    }
    for (const char* name : version_variables) {
        if (recipe_.package.version.is_known() && !path_exists(project_ / "PKG-INFO")) {
            variables_[name] = recipe_.package.version.str();
        }
    }
}

void BuildEnvironment::activate() {
    const Variables& user = supply_.variables;
    const fs::path& root = folder_.path();
    LockedTarget section = recipe_.environment();
    if (path_exists(prefix_ / "conda-meta")) {
        section.spec.interpreter = Interpreter::conda;
    }
    try {
        variables_ = with_module_effects(recipe_.target.spec.site.modules, user, variables_);
    } catch (const Error& error) {
        if (recipe_.needs_modules) {
            throw error.within(fmt::format("cannot build {}", recipe_.subject()));
        }
    }
    const BuildSettings& settings = recipe_.settings;
    if (!recipe_.lent.empty() || !settings.conda.empty() || !settings.locked.empty()) {
        prefer_locked_tools(prefix_, recipe_.has_locked_compiler, variables_);
    }
    Reporter quiet;
    variables_ =
        with_changes(variables_, activation_changes({section, prefix_, root}, variables_, quiet));
    expandable_ = variables_;
    expandable_["PREFIX"] = prefix_;
    expandable_.erase("HOME");
    expandable_.insert(user.begin(), user.end());
    for (const auto& [name, value] : settings.variables) {
        variables_[name] = expanded(value);
    }
    add_prefix_maps(variables_, root, recipe_.has_locked_compiler);
}

std::string BuildEnvironment::expanded(const std::string& text) const {
    try {
        return expand_variables(text, expandable_);
    } catch (const Error& error) {
        throw error.within(
            fmt::format("cannot apply `{}`", build_heading(recipe_.target, recipe_.package)));
    }
}

Json BuildEnvironment::step(const std::string& name) {
    const fs::path& root = folder_.path();
    Json settings = Json::Object{};
    for (const auto& [key, value] : recipe_.settings.config_settings) {
        settings.set(key, expanded(value));
    }
    const Json request = Json::Object{{"step", name},
                                      {"root", root.string()},
                                      {"neutral_root", neutral_root},
                                      {"log", log_.string()},
                                      {"editable", recipe_.editable},
                                      {"backend", system_.backend},
                                      {"backend_path", system_.backend_path},
                                      {"config_settings", settings}};
    remove_tree(root / "answer.json");
    const ProcessResult result =
        run_process({.arguments = {prefix_ / "bin/python", root / "backend_step.py"},
                     .variables = variables_,
                     .directory = project_,
                     .input = request.dump(),
                     .output = ProcessRequest::Output::merged});
    File(log_, O_WRONLY | O_APPEND | O_CREAT).write(result.out);
    if (const Variables secrets = secret_variables(expandable_); !secrets.empty()) {
        write_file_atomically(log_, with_names_for_values(read_file(log_), secrets));
    }
    const std::optional<std::string> answer = read_file_if_present(root / "answer.json");
    if (result.status != 0 || !answer) {
        fail(result.status);
    }
    return Json::parse(*answer);
}

void BuildEnvironment::fail(int status) const {
    const std::string text = replace_all(File::open_to_read(log_).read_end(diagnosed_log_bytes),
                                         folder_.path().string(), neutral_root);
    auto [cause, wants_history] = diagnose_build(text, status, recipe_.target, recipe_.package);
    if (!cause && recipe_.package.file() != nullptr) {
        cause = lfs_pointers_in(stored_source(recipe_.package, supply_), recipe_.target,
                                recipe_.package);
    }
    std::vector<std::string> causes{fmt::format("its build backend, `{}`, ended with status {}:{}",
                                                printable(system_.backend), status,
                                                quoted_log(text)),
                                    fmt::format("the whole log is in `{}`", log_.string())};
    const std::string summary = fmt::format("cannot build {}", recipe_.subject());
    constexpr std::size_t last_words = 4'000;
    if (const auto shortage =
            shortage_in(text.substr(text.size() - std::min(text.size(), last_words)))) {
        throw blamed_on(Error(ErrorCode::process, summary, causes), *shortage);
    }
    std::string hint = fmt::format("the package's own instructions may name tools or settings that "
                                   "it needs; `{}` in {} supplies them",
                                   build_heading(recipe_.target, recipe_.package),
                                   recipe_.target.spec.manifest.name);
    if (cause) {
        causes.push_back(cause->message);
        hint = cause->hint;
    }
    const Error error(ErrorCode::process, summary, causes, hint);
    if (wants_history) {
        throw HistoryWanted(error);
    }
    throw Error(error);
}

} // namespace lockstep
