#include "project/sync.hpp"

#include "base/interrupt.hpp"
#include "base/io/listing.hpp"
#include "base/text.hpp"
#include "install/build/backend.hpp"
#include "install/build/source_tree.hpp"
#include "install/environment/generation.hpp"
#include "install/environment/startup_hook.hpp"
#include "install/tree/system_python.hpp"
#include "project/quick_check.hpp"
#include "project/sync_target.hpp"
#include "project/target_sources.hpp"

#include "platforms/probe/host.hpp"
#include "project/locked_fields.hpp"
#include <algorithm>
#include <fcntl.h>
#include <fmt/format.h>
#include <utility>

namespace lockstep {
namespace {

/// A prefix's current generation.
struct Installed {
    std::string generation;
    GenerationRecord record;
};

/// Nothing unless it is complete. A copy in the prefix's place still tells the last options.
std::optional<Installed> find_installed(const Prefix& prefix) {
    const auto generation = prefix.current();
    auto record = read_generation_record(generation ? prefix.folder(*generation) : prefix.path());
    return record ? std::optional(
                        Installed{generation.value_or(Prefix::generation_name(record->digest)),
                                  std::move(*record)})
                  : std::nullopt;
}

/// Whether the interpreter of the last sync is unchanged, and is the one asked for.
bool keeps_python(const GenerationRecord& record, const std::string& asked,
                  const Variables& variables) {
    const auto& python = record.options.system_python;
    if (!python) {
        return asked.empty();
    }
    std::error_code absent;
    return interpreter_stamp(python->executable) == record.python_stamp &&
           (asked.empty() || fs::equivalent(find_program(asked, variables).value_or(""),
                                            python->executable, absent));
}

enum class Occasion {
    asked,  ///< the user has named the options
    needed, ///< a program is about to start, and the options of the last sync replace those given
};

/// One sync, from the choice of the target on.
class Sync {
public:
    Sync(const Project& project, SyncOptions options, Occasion occasion, const Session& session)
        : project_(project), options_(std::move(options)), asked_(occasion == Occasion::asked),
          session_(session), quick_check_(asked_ ? LostBytecode::counts : LostBytecode::is_ignored),
          chosen_(choose()), prefix_(prefix_for(project, options_.choice, chosen_.choice.name)) {}

    SyncOutcome run() {
        check_request();
        SyncOutcome outcome{.choice = chosen_.choice, .delivered = options_.delivery != nullptr};
        if (is_current() && is_whole(*installed_)) {
            renew_startup_files();
            outcome.install.folder = installed_->record.path;
        } else {
            announce();
            outcome.install = options_.dry_run ? foresee() : install();
        }
        if (asked_ && options_.dry_run) {
            const TreeOptions options = tree_options();
            outcome.footprint = footprint_of(
                {chosen_.target, outcome.install.folder, options, prefix_.path()}, supply(options));
        }
        if (!options_.dry_run && (asked_ || has_mended_jobs_generation(outcome.install))) {
            move_job_on(prefix_, session_.variables);
        }
        if ((asked_ || outcome.install.action != InstallOutcome::Action::none) &&
            !options_.dry_run) {
            outcome.collection =
                collect_generations(prefix_, options_.keep, session_.variables, session_.reporter);
        }
        outcome.environment = {std::move(chosen_.target), prefix_.path(), outcome.install.folder,
                               project_.directory()};
        return outcome;
    }

    /// Whether the prefix holds what the lock and the options call for, as far as its record says.
    bool is_current() {
        local_sources_ = local_sources_digest(
            chosen_.target, [this](const std::string& url) { return sources().locate(url); });
        installed_ = find_installed(prefix_);
        if (installed_ && !asked_) {
            options_.compile = installed_->record.options.compile;
            options_.slim = installed_->record.options.slim;
            options_.link_mode = prefix_.link_mode(installed_->generation);
        }
        return installed_ && is_up_to_date(*installed_);
    }

    /// Whether installing would run the code of a source package that is not a local folder.
    bool builds_others_source() const {
        const PackageSupply packages = supply(tree_options());
        return std::ranges::any_of(chosen_.target.packages, [&](const LockedPackage& package) {
            return package.is_source() && package.kind() != PackageKind::path &&
                   !is_built(build_recipe(chosen_.target, package, packages), packages.cache);
        });
    }

private:
    ChosenTarget choose() {
        if (options_.delivery != nullptr) {
            return choose_in_lock(options_.delivery->lock(), options_.choice.target,
                                  session_.variables);
        }
        return choose_locked_target(project_, options_.choice, options_.dry_run, session_,
                                    options_.python, [this](const std::string& name) {
                                        quick_check_.begin(
                                            prefix_for(project_, options_.choice, name));
                                    });
    }

    void check_request() const {
        TargetSpec spec = chosen_.target.spec;
        if (!options_.python.empty() && spec.interpreter != Interpreter::system) {
            throw Error(
                ErrorCode::usage,
                fmt::format("`--python` does not apply to target `{}`", spec.name),
                {"its Python comes from the lock"},
                "to use this machine's Python, set `interpreter = \"system\"` in the manifest");
        }
        // A missing accelerator is no obstacle, and asking for it can take a second.
        spec.facts = {.platform = spec.facts.platform,
                      .glibc = spec.facts.glibc,
                      .macos = spec.facts.macos,
                      .cpu = spec.facts.cpu};
        check_installable(spec, HostProbe(session_.variables));
    }

    bool has_mended_jobs_generation(const InstallOutcome& install) const {
        return install.action != InstallOutcome::Action::none &&
               Prefix::are_twins(job_generation(prefix_, session_.variables).value_or(""),
                                 prefix_.current().value_or(""));
    }

    /// An earlier release, or a purge, may have left a generation without this release's hook.
    void renew_startup_files() const try {
        const auto& [generation, record] = *installed_;
        const TreeRequest request{chosen_.target, record.path, record.options, prefix_.path()};
        if (options_.dry_run || has_startup_files(prefix_, generation, request)) {
            return;
        }
        if (const auto lock = prefix_.try_lock(); lock && prefix_.owns(generation)) {
            write_startup_files(prefix_, generation, request, record.path, supply(record.options));
        }
    } catch (const Error& error) {
        // Whoever may only read an environment can still use it.
        session_.reporter.detail(error.what());
    }

    bool is_up_to_date(const Installed& installed) const {
        const auto& [generation, record] = installed;
        const std::string proper = Prefix::generation_name(record.digest);
        const bool may_stay =
            (generation == proper || !asked_ || !Uses(prefix_, session_.variables).vacancy(proper));
        return may_stay && record.options.compile == options_.compile &&
               record.options.slim == options_.slim &&
               record.options.local_sources == local_sources_ &&
               (options_.link_mode == LinkMode::automatic ||
                options_.link_mode == prefix_.link_mode(generation)) &&
               keeps_python(record, options_.python, session_.variables) &&
               record.digest == generation_digest(chosen_.target, record.options) &&
               seems_intact(prefix_.folder(generation), record);
    }

    bool is_whole(const Installed& installed) {
        const auto [missing, extra] = quick_check_.at(prefix_.folder(installed.generation));
        if (asked_ && missing.empty() && !extra.empty()) {
            session_.reporter.warning(
                fmt::format("the environment also holds `{}`{}, which lockstep did not install",
                            extra.front(),
                            extra.size() == 1 ? ""
                                              : " and " + count_of(extra.size() - 1, "other path")),
                "add packages with `lockstep add`, and save your own files elsewhere: a later sync "
                "moves them to `kept`, beside the environment");
        }
        return missing.empty();
    }

    void announce() const {
        const auto& [name, reason] = chosen_.choice;
        if (!reason.empty()) {
            session_.reporter.note(fmt::format("using target `{}`: {}", name, reason));
        }
        const auto lacking = check_installable(chosen_.target.spec, HostProbe(session_.variables));
        if (!lacking.empty()) {
            session_.reporter.note(
                fmt::format("{}; installing it for the machines that fit", join(lacking, "; ")));
        }
    }

    TreeOptions tree_options() const {
        TreeOptions options{
            .compile = options_.compile, .slim = options_.slim, .local_sources = local_sources_};
        if (chosen_.target.spec.interpreter != Interpreter::system) {
            return options;
        }
        // A venv must not rest on a lockstep environment, which a later sync removes.
        const Variables variables = without_active_environment(session_.variables);
        std::vector<std::string> candidates{options_.python};
        if (options_.python.empty()) {
            candidates = pythons_on_path(chosen_.target, variables);
            if (const auto last =
                    installed_ ? installed_->record.options.system_python : std::nullopt) {
                std::erase(candidates, last->executable.string());
                candidates.insert(candidates.begin(), last->executable.string());
            }
        }
        options.system_python = choose_system_python(chosen_.target, candidates, variables);
        return options;
    }

    InstallOutcome foresee() const {
        const TreeOptions options = tree_options();
        const Sha256 digest = generation_digest(chosen_.target, options);
        InstallOutcome outcome{.action = InstallOutcome::Action::built,
                               .folder = prefix_.folder(Prefix::generation_name(digest)),
                               .replaced = read_installed_target(prefix_.path())};
        if (read_generation_record(outcome.folder) &&
            (!installed_ || installed_->record.digest != digest)) {
            outcome.action = InstallOutcome::Action::restored;
            return outcome;
        }
        for (const LockedPackage& package : files_to_fetch(chosen_.target, supply(options))) {
            ++outcome.summary.downloaded_packages;
            outcome.summary.downloaded_bytes += file_or_blank(package).size;
        }
        return outcome;
    }

    InstallOutcome install() const {
        const InstallRequest request{.target = chosen_.target,
                                     .prefix = prefix_,
                                     .options = tree_options(),
                                     .link_mode = options_.link_mode};
        hide_from_git();
        return install_environment(request, supply(request.options));
    }

    PackageSupply supply(const TreeOptions& options) const {
        PackageSupply result = session_.supply(sources(), options.system_python);
        result.offline = result.offline || options_.delivery != nullptr;
        return result;
    }

    PackageSources& sources() const {
        PackageSources& usual =
            target_sources(session_.fetcher(), chosen_.target.spec, project_.directory());
        return options_.delivery != nullptr ? options_.delivery->sources(usual, prefix_) : usual;
    }

    void hide_from_git() const {
        const fs::path file = environments_folder(project_) / ".gitignore";
        if (options_.choice.prefix.empty() && read_file_if_present(file).value_or("").empty()) {
            // Written in place, since a kill would leave a temporary file for good.
            make_directories(file.parent_path());
            File(file, O_WRONLY | O_CREAT).write("*\n");
        }
    }

    const Project& project_;
    SyncOptions options_;
    bool asked_;
    const Session& session_;
    EarlyQuickCheck quick_check_;
    ChosenTarget chosen_;
    Prefix prefix_;
    Sha256 local_sources_;
    std::optional<Installed> installed_;
};

} // namespace

SyncOutcome sync_environment(const Project& project, const SyncOptions& options,
                             const Session& session) {
    return Sync(project, options, Occasion::asked, session).run();
}

SyncOutcome ensure_environment(const Project& project, const EnvironmentChoice& choice,
                               const Session& session, bool dry_run) {
    return Sync(project, {.choice = choice, .dry_run = dry_run}, Occasion::needed, session).run();
}

bool is_synced(const Project& project, EnvironmentChoice choice, const Session& session) try {
    choice.locked = true;
    return Sync(project, {.choice = choice}, Occasion::needed, session).is_current();
} catch (const Error&) {
    return false;
}

bool sync_builds_others_source(const Project& project, const EnvironmentChoice& choice,
                               const Session& session) {
    Sync sync(project, {.choice = choice}, Occasion::needed, session);
    return !sync.is_current() && sync.builds_others_source();
}

Prefix chosen_prefix(const Project& project, const EnvironmentChoice& choice,
                     const Variables& variables) {
    return prefix_for(project, choice,
                      choice.prefix.empty() ? choose_target_name(project, choice, variables) : "");
}

std::optional<Prefix> delivered_prefix(const fs::path& start, const std::string& target,
                                       const Variables& variables) {
    for (fs::path folder = fs::absolute(start);; folder = folder.parent_path()) {
        const fs::path environments = environments_folder(Project(folder));
        Lock installed;
        for (const std::string& name : names_in(environments)) {
            std::error_code unreadable;
            auto section = fs::is_symlink(environments / name, unreadable)
                               ? read_installed_target(environments / name)
                               : std::nullopt;
            if (section && section->spec.name == name) {
                installed.targets.push_back(std::move(*section));
            }
        }
        // The only one was chosen when it was installed, even if it suits other machines better.
        if (installed.targets.size() == 1 && target.empty()) {
            return Prefix(environments / installed.targets[0].spec.name);
        }
        if (!installed.targets.empty()) {
            return Prefix(environments / choose_in_lock(installed, target, variables).choice.name);
        }
        if (!folder.has_relative_path()) {
            return std::nullopt;
        }
    }
}

} // namespace lockstep
