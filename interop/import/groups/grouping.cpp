#include "interop/import/groups/grouping.hpp"

#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"
#include "interop/import/cuda_need.hpp"
#include "interop/import/groups/additions.hpp"
#include "interop/import/groups/clashes.hpp"
#include "lockfiles/manifest/python_ranges.hpp"
#include "lockfiles/spec/groups.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <set>
#include <utility>

namespace lockstep::interop {
namespace {

using PartKind = OptionalPart::Kind;
using PartUse = OptionalPart::Use;

bool is_used_in(const Import& import, const OptionalPart& part) {
    return std::ranges::any_of(import.parts, [&](const OptionalPart& other) {
        return other.name == part.name && other.kind == part.kind && other.use != PartUse::none;
    });
}

/// Whether a name such as `cpu`, `cu128` or `torch-rocm` is that of a kind of processor.
bool names_hardware(const std::string& name) {
    return std::ranges::any_of(split(name, '-'), [](std::string_view word) {
        return any_glob_matches("cpu gpu cuda* cu1* rocm* xpu tpu", word);
    });
}

/// A part, with what it adds for each target.
struct GroupCandidate {
    OptionalPart part;
    std::string group;
    SettingsByTarget added{};
    std::vector<ImportDiagnostic> remarks{};
    std::string objection{};           ///< why it is left out, or ""
    std::optional<Diagnostic> fault{}; ///< what keeps it from being read

    bool is_kept() const { return objection.empty() && !fault; }
};

class Grouping {
public:
    Grouping(const std::string& file, const ImportScope& scope, const ScopeReader& read,
             Import& whole)
        : file_(file), read_(read), whole_(whole), scope_(scope) {
        scope_.groups.clear();
        scope_.all_groups = scope_.with_default_groups = false;
        present_ = settings_by_target(whole_, scope_);
        // The reader of a lock would choose Python anew for each set of packages.
        for (TargetSpec& target : scope_.targets) {
            const std::string& python = present_.at(target.name).python;
            target.python = python == "*" ? "" : python_after_import(target.python, python);
        }
        bare_ = read_(scope_);
        base_ = settings_by_target(bare_, scope_);
    }

    void run() {
        std::vector<GroupCandidate> chosen;
        std::vector<GroupCandidate> others;
        for (const OptionalPart& part : whole_.parts) {
            GroupCandidate candidate{part, group_for(part)};
            if (is_used_in(bare_, part)) {
                continue;
            }
            if (part.use == PartUse::chosen) {
                candidate.added = added_by(read_part(part));
                chosen.push_back(std::move(candidate));
            } else if (!scope_.skips(candidate.group)) {
                examine(others.emplace_back(std::move(candidate)));
            }
        }
        separate(others);
        take_out(chosen);
        for (const GroupCandidate& candidate : others) {
            if (candidate.is_kept()) {
                add_group(whole_, candidate.group, candidate.added);
                add_entries(whole_, candidate.added);
                append_all(whole_.remarks, candidate.remarks);
            }
        }
        remark_on_those_left_out(others);
    }

private:
    /// An extra gives way to a group of its name, which may be a default one.
    std::string group_for(const OptionalPart& part) const {
        const bool is_taken = std::ranges::any_of(whole_.parts, [&](const OptionalPart& other) {
            return other.name == part.name && other.kind != PartKind::extra;
        });
        return part.name + (part.kind == PartKind::extra && is_taken ? "-extra" : "");
    }

    Import read_part(const OptionalPart& part) const {
        parse_group_name(group_for(part));
        ImportScope scope = scope_;
        (part.kind == PartKind::extra ? scope.extras : scope.groups).push_back(part.name);
        return read_(scope);
    }

    SettingsByTarget added_by(const Import& import) const {
        SettingsByTarget added = settings_by_target(import, scope_);
        for (auto& [target, settings] : added) {
            subtract_requests(settings, base_.at(target));
            if (bare_.targets.contains(target) && !import.targets.contains(target)) {
                settings = {}; // the part is only for other platforms
            }
        }
        return added;
    }

    /// Judges a part against what is imported anyway.
    void examine(GroupCandidate& candidate) const try {
        if (candidate.part.use == PartUse::none && !candidate.part.obstacle.empty()) {
            candidate.objection = candidate.part.obstacle;
            return;
        }
        const auto is_hardware = [](const OptionalPart& one) {
            return one.solved != OptionalPart::Solved::together && names_hardware(one.name);
        };
        if (is_hardware(candidate.part) && std::ranges::count_if(whole_.parts, is_hardware) > 1) {
            candidate.objection = "each kind of hardware needs a solve of its own";
            return;
        }
        const Import import = read_part(candidate.part);
        for (const ImportDiagnostic& remark : import.remarks) {
            if (!remark.is_loss) {
                candidate.remarks.push_back(remark);
            } else if (!contains(bare_.remarks, remark)) {
                candidate.fault = remark;
                return;
            }
        }
        candidate.added = added_by(import);
        for (const OptionalPart& included : import.parts) {
            if (included.use != PartUse::none && !included.obstacle.empty() &&
                !is_used_in(whole_, included)) {
                candidate.objection = included.obstacle;
            }
        }
        for (const TargetSpec& target : scope_.targets) {
            ImportedSettings& added = candidate.added.at(target.name);
            if (candidate.objection.empty()) {
                candidate.objection = objection_on(target, candidate.part, import, added);
            }
            subtract_entries(added, present_.at(target.name));
        }
    } catch (const Error& failure) {
        std::string words = failure.what();
        words.erase(0, failure.place() ? failure.place()->str().size() + 2 : 0);
        candidate.fault = {words, failure.hint(), failure.place().value_or(candidate.part.place)};
    }

    /// The manifest's requests, but for those that the import replaces.
    ImportedSettings kept_requests(const TargetSpec& target) const {
        const ImportedSettings& present = present_.at(target.name);
        Requests kept = ungrouped_requests(target);
        const auto drop_namesakes = [](auto& requests, const auto& imported) {
            std::erase_if(requests, [&](const auto& request) {
                return first_where(imported, [&](auto& one) { return one.name == request.name; });
            });
        };
        drop_namesakes(kept.pypi, present.pypi);
        drop_namesakes(kept.conda, present.conda);
        return {.pypi = std::move(kept.pypi), .conda = std::move(kept.conda)};
    }

    std::string objection_on(const TargetSpec& target, const OptionalPart& part,
                             const Import& import, const ImportedSettings& added) const {
        const ImportedSettings& present = present_.at(target.name);
        const ImportedSettings asked{.pypi = added.pypi, .conda = added.conda};
        if (cuda_need(import, target, file_) && !cuda_need(whole_, target, file_)) {
            return fmt::format("the target `{}` has no CUDA", target.name);
        }
        if (const auto setting = changed_setting(present, added, target); !setting.empty()) {
            return "a group cannot have its own " + setting;
        }
        for (const std::string& name : {disputed_package(present, added, target),
                                        disputed_package(kept_requests(target), asked, target)}) {
            if (!name.empty()) {
                return "the rest of the project gets another " + name;
            }
        }
        const bool is_doubtful =
            part.solved == OptionalPart::Solved::apart && !held_back_package(added).empty();
        return is_doubtful ? "the file solves each apart, at versions that may not go together"
                           : "";
    }

    std::string dispute(const GroupCandidate& one, const GroupCandidate& other) const {
        for (const TargetSpec& target : scope_.targets) {
            const std::string name =
                disputed_package(one.added.at(target.name), other.added.at(target.name), target);
            if (!name.empty()) {
                return "one solve has room for only one " + name;
            }
        }
        return "";
    }

    /// Of two parts that exclude each other, neither has the better claim.
    void separate(std::vector<GroupCandidate>& candidates) const {
        std::vector<GroupCandidate*> open;
        for (GroupCandidate& candidate : candidates) {
            if (candidate.is_kept()) {
                open.push_back(&candidate);
            }
        }
        for (GroupCandidate* one : open) {
            for (GroupCandidate* other : open) {
                if (const auto why = one == other ? "" : dispute(*one, *other); !why.empty()) {
                    one->objection = other->objection = why;
                }
            }
        }
    }

    /// Moves the requests of the chosen groups out of the import's own lists.
    void take_out(const std::vector<GroupCandidate>& chosen) {
        if (chosen.empty()) {
            return;
        }
        whole_.shared.pypi = bare_.shared.pypi;
        whole_.shared.conda = bare_.shared.conda;
        whole_.targets.insert(bare_.targets.begin(), bare_.targets.end());
        for (auto& [target, own] : whole_.targets) {
            const ImportedSettings* bare = find_in(bare_.targets, target);
            own.pypi = bare != nullptr ? bare->pypi : std::vector<pypi::Requirement>();
            own.conda = bare != nullptr ? bare->conda : std::vector<conda::MatchSpec>();
        }
        for (const GroupCandidate& candidate : chosen) {
            add_group(whole_, candidate.group, candidate.added);
            whole_.default_groups.push_back(candidate.group);
        }
        // A marker may ask for several groups at once, so that no one of them brings its package.
        for (const auto& [target, now] : settings_by_target(whole_, scope_)) {
            const bool is_locked = !present_.at(target).pypi_pins.empty();
            const auto names = transformed(now.all_requests().pypi, &pypi::Requirement::name);
            for (const pypi::Requirement& request : present_.at(target).pypi) {
                if (is_locked && !contains(names, request.name)) {
                    whole_.targets[target].pypi.push_back(request);
                }
            }
        }
    }

    /// One note serves the parts of a kind that share a reason.
    void remark_on_those_left_out(const std::vector<GroupCandidate>& candidates) {
        std::map<std::pair<PartKind, std::string>, std::vector<const GroupCandidate*>> alike;
        for (const GroupCandidate& candidate : candidates) {
            if (const auto& fault = candidate.fault) {
                whole_.remarks.push_back(ImportDiagnostic::surprise(
                    {without_secrets(fmt::format("the {} `{}` is left out: {}",
                                                 word_for(candidate.part.kind), candidate.part.name,
                                                 fault->message)),
                     fault->hint.empty() ? "mend that, and import again" : fault->hint,
                     fault->place}));
            } else if (!candidate.objection.empty()) {
                alike[{candidate.part.kind, candidate.objection}].push_back(&candidate);
            }
        }
        for (const auto& [reason, those] : alike) {
            const GroupCandidate& first = *those.front();
            const std::string word = word_for(first.part.kind);
            const auto names = transformed(those, [](auto* one) { return one->part.name; });
            const std::string option = fmt::format("--{} {}", word, shell_quote(first.part.name));
            whole_.remarks.emplace_back(Diagnostic{
                without_secrets(fmt::format("the {}{} {} {} left out: {}", word,
                                            names.size() == 1 ? "" : "s",
                                            list_first_in_words(each_in_backticks(names), 8),
                                            names.size() == 1 ? "is" : "are", reason.second)),
                fmt::format("`{}` takes {}, and `--target NAME` keeps it to one target", option,
                            names.size() == 1 ? "it" : "one"),
                first.part.place, Diagnostic::Severity::note});
        }
    }

    const std::string& file_;
    const ScopeReader& read_;
    Import& whole_;            ///< with the chosen parts
    ImportScope scope_;        ///< without any group
    Import bare_;              ///< for that scope
    SettingsByTarget present_; ///< of `whole_`, as it was read
    SettingsByTarget base_;    ///< of `bare_`
};

} // namespace

Import import_with_groups(const std::string& file, const ImportScope& scope,
                          const ScopeReader& read) {
    Import import = read(scope);
    if (!import.parts.empty() && !scope.targets.empty()) {
        Grouping(file, scope, read, import).run();
    }
    // A line is read again for each target and for each part.
    std::set<std::string> said;
    for (ImportDiagnostic& remark : std::exchange(import.remarks, {})) {
        if (said.insert(remark.text()).second) {
            import.remarks.push_back(std::move(remark));
        }
    }
    return import;
}

} // namespace lockstep::interop
