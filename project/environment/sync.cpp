#include "project/environment/sync.hpp"

#include "base/lists.hpp"
#include "base/os/file_system.hpp"
#include "base/text.hpp"
#include "compare/diff/snapshot.hpp"
#include "install/build/backend.hpp"
#include "install/build/checkouts.hpp"
#include "install/build/shipping.hpp"
#include "install/build/source_tree.hpp"
#include "install/environment/daily_look.hpp"
#include "install/environment/edits.hpp"
#include "install/environment/generation.hpp"
#include "install/environment/startup_hook.hpp"
#include "install/plan/choices.hpp"
#include "install/tree/system_python.hpp"
#include "lockfiles/lock/graph.hpp"
#include "platforms/probe/host.hpp"
#include "project/environment/catching_up.hpp"
#include "project/environment/choice_options.hpp"
#include "project/environment/early_check.hpp"
#include "project/environment/installed.hpp"
#include "project/environment/pack_source.hpp"
#include "project/environment/placement.hpp"
#include "project/environment/single_file.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <map>
#include <utility>

namespace lockstep {
namespace {

/// The steps of a sync, for one target at one prefix. Making it chooses the target.
class Sync {
public:
    Sync(const Project& project, SyncOptions options, LostBytecode bytecode, const Session& session)
        : project_(project), options_(std::move(options)), source_(options_.pack, session),
          session_(session), quick_check_(bytecode), chosen_(choose()),
          prefix_(prefix_of(chosen_.choice.name)),
          placement_(placement_of(
              chosen_.placement ? *chosen_.placement
                                : placement_settings_in(project.directory(), chosen_.choice.name),
              session)) {
        if (options_.no_editable) {
            chosen_.target = without_editables(std::move(chosen_.target));
        }
    }

    const Prefix& prefix() const { return prefix_; }
    PackSource& source() { return source_; }
    bool is_single_file() const { return placement_.is_single_file.value_or(false); }

    void check_request() const {
        const TargetSpec& spec = chosen_.target.spec;
        if (!options_.python.empty() && spec.interpreter != Interpreter::system) {
            throw Error(
                ErrorCode::usage,
                fmt::format("`--python` does not apply to target `{}`", spec.name),
                {"its Python comes from the lock"},
                "to use this machine's Python, set `interpreter = \"system\"` in the manifest");
        }
        check_choices(options_.choices, chosen_.target);
        check_can_start(spec, session_.variables);
    }

    /// Reads what the prefix holds and the state of local folders, which the later steps need.
    void look() {
        look_at_local_sources();
        installed_ = find_installed(prefix_);
        was_whole_ = options_.choice.looks_daily && installed_ &&
                     was_whole_lately(prefix_, installed_->generation);
        last_ = prefix_.aside_options() ? find_installed(prefix_.main()) : installed_;
        if (!last_ && options_.choice.prefix.empty()) {
            last_ = find_installed(prefix_in_project(project_, chosen_.choice.name));
        }
        // Only a generation with these groups knows what their packages were given.
        const auto alike = options_.choice.sets_groups
                               ? find_installed(prefix_.aside(group_options()))
                               : installed_;
        std::map<std::string, std::string> marks;
        for (const auto& earlier : {installed_, alike, last_}) {
            if (earlier) {
                const auto& own = earlier->record.options.build_variables;
                marks.insert(own.begin(), own.end());
            }
        }
        build_variables_ = build_variable_marks(chosen_.target, session_.variables, marks);
        options_.choices = overlaid(
            options_.choices, renewed_choices(lasting_choices(alike), lasting_choices(last_)));
    }

    /// Like `look`, and then takes the options of the last sync in place of those given.
    void look_and_follow_last_sync() {
        look();
        if (last_) {
            options_.compile = last_->record.options.compile;
            options_.slim = last_->record.options.slim;
            placement_.is_single_file =
                placement_.is_single_file.value_or(last_->record.options.single_file);
            follows_link_mode_ = true;
        }
    }

    /// Whether the prefix is on a spare generation, although the proper one's name is free again.
    bool can_leave_spare() const {
        if (!installed_) {
            return false;
        }
        const std::string proper = Prefix::generation_name(installed_->record.digest);
        return installed_->generation != proper &&
               Uses(prefix_, session_.variables).vacancy(proper);
    }

    /// Whether the prefix holds what the lock and the options call for, as far as its record says.
    bool is_current() const {
        if (!installed_ ||
            (options_.choice.sets_groups && group_options() != prefix_.group_options())) {
            return false;
        }
        const auto& [generation, record, tree] = *installed_;
        return record.options.compile == options_.compile && record.options.slim == options_.slim &&
               record.options.single_file == is_single_file() &&
               record.options.build_variables == build_variables_ &&
               record.options.local_sources == local_sources_ &&
               record.options.choices == options_.choices && has_link_mode(generation) &&
               keeps_python(record, options_.python, session_.variables) &&
               (!last_ || last_->record.python_stamp == record.python_stamp) &&
               record.digest == generation_digest(chosen_.target, record.options) &&
               (was_whole_ ? lies_where_made(prefix_.folder(generation), record)
                           : seems_intact(prefix_.folder(generation), record));
    }

    /// What has come and gone in the current generation. If it lacks nothing, it also gets this
    /// release's start-up files.
    DirectoryChanges quick_check() {
        if (was_whole_) {
            return {};
        }
        const std::string& generation = installed_.value().generation;
        if (session_.dry_run) {
            return quick_check_.changes_in(prefix_.folder(generation));
        }
        const DailyLook daily(prefix_, generation);
        if (options_.choice.looks_daily && daily.is_done_by_another()) {
            return {};
        }
        DirectoryChanges changes = quick_check_.changes_in(prefix_.folder(generation));
        daily.record(changes.missing.empty() && renew_startup_files());
        return changes;
    }

    /// Leaves the current generation in place.
    InstallOutcome keep() const { return {.folder = installed_.value().record.path}; }

    /// Gives the current generation its bytecode file and start file if it lacks them. That takes
    /// too long to do before a program starts.
    void renew_derived_files() const try {
        const auto& [generation, record, folder] = installed_.value();
        const TreeRequest tree{chosen_.target, record.path, record.options, prefix_.path()};
        const BytecodeFileRequest request{prefix_, generation, tree, {}, source_.bytecode()};
        if (session_.dry_run || !lacks_derived_files(request, placement_.stages)) {
            return;
        }
        if (const auto lock = prefix_.try_lock(); lock && prefix_.owns(generation)) {
            provide_derived_files(request, placement_.stages, supply(record.options));
        }
    } catch (const Error& error) {
        session_.reporter.detail(error.what());
    }

    /// Gives the prefix another generation, or in a dry run says what that would take.
    InstallOutcome replace() {
        refuse_to_drop_edits();
        announce();
        return session_.dry_run ? plan() : install();
    }

    Footprint footprint(const fs::path& folder) const {
        const TreeOptions options = tree_options();
        return footprint_of({chosen_.target, folder, options, prefix_.path()}, supply(options));
    }

    /// Ends the sync: the target moves into the outcome.
    SyncOutcome finish(InstallOutcome install) {
        if (options_.choice.prefix.empty() && !session_.dry_run) {
            lead_to_place(project_, prefix_, session_);
        }
        return {.environment =
                    Environment{std::move(chosen_.target), prefix_.path(), install.folder,
                                project_.directory(), prefix_.aside_options(), is_single_file()},
                .choice = chosen_.choice,
                .install = std::move(install),
                .compiles = options_.compile,
                .from_pack = source_.lock() != nullptr};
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
        const EnvironmentChoice& choice = options_.choice;
        if (const Lock* lock = source_.lock()) {
            return choose_in_lock(*lock, session_.target(), session_.variables, choice.groups);
        }
        return choose_locked_target(
            project_, session_.target(), choice.trust, session_, choice.groups, options_.python,
            [this](const std::string& name) {
                quick_check_.begin(prefix_of(name), options_.choice.looks_daily);
            });
    }

    Prefix prefix_of(const std::string& target) const {
        const EnvironmentChoice& choice = options_.choice;
        const Prefix prefix = prefix_for(project_, choice.prefix, target, session_);
        return choice.sets_groups ? prefix : prefix.for_groups(choice.groups.options());
    }

    /// The prefix records none for the default groups, so that a plain `run` finds them there.
    std::string group_options() const {
        const EnvironmentChoice& choice = options_.choice;
        return choice.sets_groups && chosen_.has_default_groups ? "" : choice.groups.options();
    }

    LinkMode link_mode() const {
        return follows_link_mode_ ? prefix_.link_mode(last_.value().generation)
                                  : options_.link_mode;
    }

    bool has_link_mode(const std::string& generation) const {
        if (follows_link_mode_ && last_.value().generation == generation) {
            return true;
        }
        const LinkMode wanted = link_mode();
        return wanted == LinkMode::automatic || wanted == prefix_.link_mode(generation);
    }

    void look_at_local_sources() {
        local_sources_ = local_sources_digest(
            chosen_.target, [this](const std::string& url) { return sources().locate(url); });
    }

    /// A choice from the command line lasts while its package is there, and until the manifest's
    /// own choices change.
    InstallChoices lasting_choices(const std::optional<Installed>& earlier) const {
        if (!earlier || earlier->record.options.choices == InstallChoices()) {
            return {};
        }
        if (const auto before = read_installed_target(earlier->tree);
            before && before->spec.environment.choices != chosen_.target.spec.environment.choices) {
            return {};
        }
        InstallChoices choices = earlier->record.options.choices;
        take_unknown_names(choices, chosen_.target);
        return choices;
    }

    /// An edit ends with the first generation that lacks its package.
    void refuse_to_drop_edits() const {
        for (const std::string& name : edited_packages(prefix_.path())) {
            if (source_.lock() != nullptr || !find_packages(chosen_.target, name).empty()) {
                continue;
            }
            const Lock lock = project_.read_lock();
            const LockedTarget* whole = lock.find(chosen_.choice.name);
            if (const auto group = whole != nullptr ? group_with(*whole, name) : std::nullopt) {
                throw Error(
                    ErrorCode::conflict,
                    fmt::format("`{}` is open for editing, and would be left out", name),
                    {fmt::format("it comes with the group `{}`", *group)},
                    fmt::format("take that group too, or end the edit with `{}`",
                                command_for_same_environment("edit --undo " + name,
                                                             options_.choice.prefix, session_)));
            }
        }
    }

    /// An earlier release, or a purge, may have left a generation without this release's hook.
    /// False if it stays so.
    bool renew_startup_files() const try {
        const auto& [generation, record, tree] = installed_.value();
        const TreeRequest request{chosen_.target, record.path, record.options, prefix_.path()};
        if (has_startup_files(prefix_, generation, request)) {
            return true;
        }
        const auto lock = prefix_.try_lock();
        if (!lock || !prefix_.owns(generation)) {
            return false;
        }
        write_startup_files(prefix_, generation, request, record.path, supply(record.options));
        return true;
    } catch (const Error& error) {
        // Whoever may only read an environment can still use it.
        session_.reporter.detail(error.what());
        return false;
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
        TreeOptions options{.compile = options_.compile,
                            .slim = options_.slim,
                            .local_sources = local_sources_,
                            .build_variables = build_variables_,
                            .choices = options_.choices,
                            .single_file = is_single_file()};
        if (chosen_.target.spec.interpreter != Interpreter::system) {
            return options;
        }
        // A venv must not rest on a lockstep environment, which a later sync removes.
        const Variables variables = without_active_environment(session_.variables);
        std::vector<std::string> candidates{options_.python};
        if (options_.python.empty()) {
            candidates = pythons_on_path(chosen_.target, variables);
            if (const auto last = last_ ? last_->record.options.system_python : std::nullopt) {
                std::erase(candidates, last->executable.string());
                candidates.insert(candidates.begin(), last->executable.string());
            }
        }
        options.system_python = choose_system_python(chosen_.target, candidates, variables);
        return options;
    }

    InstallOutcome plan() const {
        const TreeOptions options = tree_options();
        const Sha256 digest = generation_digest(chosen_.target, options);
        InstallOutcome outcome{.action = InstallOutcome::Action::built,
                               .folder = prefix_.folder(Prefix::generation_name(digest)),
                               .replaced = read_installed_target(prefix_.current_tree())};
        if (read_generation_record(outcome.folder) &&
            (!installed_ || installed_->record.digest != digest)) {
            outcome.action = InstallOutcome::Action::restored;
            return outcome;
        }
        for (const LockedPackage& package : files_to_fetch(chosen_.target, supply(options))) {
            ++outcome.summary.downloaded_packages;
            outcome.summary.downloaded_bytes += diff::file_of(package).size;
        }
        return outcome;
    }

    InstallOutcome install() {
        if (check_out_editables(chosen_.target, supply({}))) {
            look_at_local_sources();
        }
        const InstallRequest request{.target = chosen_.target,
                                     .prefix = prefix_,
                                     .options = tree_options(),
                                     .link_mode = link_mode(),
                                     .group_options = group_options(),
                                     .sets_groups = options_.choice.sets_groups,
                                     .bytecode = source_.bytecode(),
                                     .stages = placement_.stages};
        if (options_.choice.prefix.empty()) {
            prepare_place(project_, prefix_);
        }
        // If the install fails, `run` is not to rely on an earlier look at what was found damaged.
        if (const auto before = prefix_.current(); before && was_whole_lately(prefix_, *before)) {
            DailyLook(prefix_, *before).record(false);
        }
        InstallOutcome outcome =
            install_in_layout(request, supply(request.options), placement_.stage_folder);
        if (!request.sets_groups) {
            prefix_ = prefix_.for_groups(group_options());
        }
        if (const auto made = prefix_.generation_of(outcome.folder.filename().string())) {
            DailyLook(prefix_, *made).record(true);
        }
        return outcome;
    }

    PackageSupply supply(const TreeOptions& options) const {
        return source_.supply(sources(), options);
    }

    PackageSources& sources() const {
        return source_.sources(chosen_.target.spec, project_.directory(), prefix_);
    }

    const Project& project_;
    SyncOptions options_;
    mutable PackSource source_; ///< makes its sources on first use
    const Session& session_;
    EarlyQuickCheck quick_check_;
    ChosenTarget chosen_;
    Prefix prefix_;
    Placement placement_;
    std::optional<Sha256> local_sources_;
    std::map<std::string, std::string> build_variables_;
    std::optional<Installed> installed_;
    std::optional<Installed> last_;  ///< what the last sync installed, whose options last
    bool follows_link_mode_ = false; ///< that of `last_`, which is read only if it matters
    bool was_whole_ = false;         ///< a daily look speaks for `installed_`
};

/// Whether the generation lacks nothing. Warns of files that it holds besides.
bool is_whole(const DirectoryChanges& changes, Reporter& reporter) {
    const auto& [missing, extra] = changes;
    if (missing.empty() && !extra.empty()) {
        reporter.warning(
            fmt::format("the environment also holds {}, which lockstep did not install",
                        list_first_in_words(each_in_backticks(extra), 1, "other path")),
            "add packages with `lockstep add`, and save your own files elsewhere: a later sync "
            "moves them to `kept`, beside the environment");
    }
    return missing.empty();
}

} // namespace

SyncOutcome sync_environment(SyncOptions options, const Session& session) {
    options.choice.sets_groups = true;
    if (options.force && !options.clean) {
        throw Error(ErrorCode::usage, "`--force` needs `--clean`", {},
                    "to install a damaged environment again, run `lockstep verify --repair`");
    }
    const Keep keep = options.force ? Keep::nothing : options.clean ? Keep::used : Keep::rollback;
    const Project project = options.pack.empty() ? session.project() : session.project_or_here();
    Sync sync(project, options, LostBytecode::counts, session);
    sync.check_request();
    sync.look();
    const bool stays = !sync.can_leave_spare() && sync.is_current() &&
                       is_whole(sync.quick_check(), session.reporter);
    InstallOutcome install = stays ? sync.keep() : sync.replace();
    if (stays) {
        sync.renew_derived_files();
    }
    const auto footprint = session.dry_run && !sync.is_single_file()
                               ? std::optional(sync.footprint(install.folder))
                               : std::nullopt;
    SyncOutcome outcome = sync.finish(std::move(install));
    outcome.footprint = footprint;
    if (footprint && outcome.environment.target.python &&
        is_shared_file_system(outcome.install.folder)) {
        outcome.compiles = true;
    }
    if (!session.dry_run) {
        move_job_on(sync.prefix(), session.variables);
        outcome.collection =
            collect_generations(sync.prefix(), keep, session.variables, session.reporter);
    }
    session.on_sync(outcome);
    if (outcome.from_pack) {
        sync.source().prune_folders(sync.prefix());
    } else if (!session.dry_run) {
        catch_up_other_groups(project, options.choice.prefix, outcome.choice.name, session);
    }
    return outcome;
}

SyncOutcome ensure_environment(const Project& project, const EnvironmentChoice& choice,
                               const Session& session) {
    Sync sync(project, {.choice = choice}, LostBytecode::is_ignored, session);
    sync.check_request();
    sync.look_and_follow_last_sync();
    const bool stays = sync.is_current() && sync.quick_check().missing.empty();
    SyncOutcome outcome = sync.finish(stays ? sync.keep() : sync.replace());
    if (outcome.install.action == InstallOutcome::Action::none) {
        return outcome;
    }
    if (const Prefix& prefix = sync.prefix(); !session.dry_run) {
        // A batch job stays on its generation, unless this sync has mended that very one.
        if (Prefix::are_twins(job_generation(prefix, session.variables).value_or(""),
                              prefix.current().value_or(""))) {
            move_job_on(prefix, session.variables);
        }
        outcome.collection =
            collect_generations(prefix, Keep::rollback, session.variables, session.reporter);
    }
    session.on_sync(outcome);
    return outcome;
}

bool is_synced(const Project& project, EnvironmentChoice choice, const Session& session) try {
    choice.trust.locked = true;
    Sync sync(project, {.choice = choice}, LostBytecode::is_ignored, session);
    sync.look_and_follow_last_sync();
    return sync.is_current();
} catch (const Error&) {
    return false;
}

bool sync_builds_others_source(const Project& project, const EnvironmentChoice& choice,
                               const Session& session) {
    Sync sync(project, {.choice = choice}, LostBytecode::is_ignored, session);
    sync.look_and_follow_last_sync();
    return !sync.is_current() && sync.builds_others_source();
}

} // namespace lockstep
