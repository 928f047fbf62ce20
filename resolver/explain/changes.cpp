#include "resolver/explain/changes.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"
#include "base/url.hpp"

#include <fmt/format.h>

namespace lockstep::resolver {
namespace {

constexpr std::size_t most_single_changes = 3;
constexpr std::size_t most_joint_steps = 8;

/// Whether it stands for the manifest's `python`, and is no entry of a list.
bool is_python_setting(const Edge& request, const Rules& rules) {
    const auto setting = rules.python_spec();
    return request.dependency->spec &&
           request.dependency->text == (setting ? setting->str() : "python");
}

/// The forms that ask for less than the manifest does, the mildest first.
Forms looser_forms(const Edge& request, const Rules& rules) {
    const Dependency& dependency = *request.dependency;
    const auto& wheels = rules.spec().requests.pypi;
    if (is_python_setting(request, rules)) {
        // Wheels are listed for one Python, so these graphs cannot tell how another would do.
        return wheels.empty() ? Forms{Form::any_version} : Forms();
    }
    Forms forms;
    if (dependency.spec) {
        if (!dependency.spec->version.is_any()) {
            forms.push_back(Form::any_version);
        }
        if (!dependency.spec->build.empty()) {
            forms.push_back(Form::any_build);
        }
    } else if (std::ranges::none_of(wheels, [&](auto& each) { return &each == request.written; })) {
        return {}; // It is the text of an override.
    } else if (!request.written->specifiers.empty()) {
        forms.push_back(Form::any_version);
    }
    forms.push_back(Form::dropped);
    return forms;
}

/// The clause for a request that got `chosen` in that form; "" if its version is not known.
std::string change_in_words(const Edge& request, Form form, const Candidate* chosen,
                            const Rules& rules) {
    const Dependency& dependency = *request.dependency;
    if (form == Form::dropped) {
        return fmt::format("remove `{}`", shown_text(dependency));
    }
    if (chosen == nullptr || !chosen->has_version()) {
        return "";
    }
    if (is_python_setting(request, rules)) {
        const auto abi = abi_of(*chosen->record());
        return setting_python(abi ? abi->version.str() : chosen->version_text());
    }
    std::string text;
    if (auto spec = dependency.spec) {
        if (form == Form::any_build) {
            spec->build.clear();
        } else {
            spec->version = conda::VersionSpec::parse("==" + chosen->version_text());
        }
        text = spec->str();
    } else if (auto requirement = dependency.requirement) {
        requirement->specifiers =
            pypi::SpecifierSet::parse("==" + chosen->version.without_local().str());
        text = requirement->str_without_marker();
    }
    return fmt::format("change `{}` to `{}`", shown_text(dependency), text);
}

/// Whether the request allows several versions, and yet not the newest, as an old cap does.
bool is_outgrown(const Dependency& request) {
    const auto version = [&](std::size_t at) {
        return request.package->candidates[at].version_text();
    };
    const Positions& matches = request.matches;
    return matches.empty() ||
           (matches.front() > 0 && version(matches.front()) != version(matches.back()));
}

/// The lower, the less it is likely to cost the user to give the request that form.
int sacrifice(const Edge& request, Form form, const Rules& rules) {
    if (form == Form::dropped) {
        return 3;
    }
    if (is_python_setting(request, rules)) {
        return 1;
    }
    return is_outgrown(*request.dependency) ? 0 : 2;
}

struct Loosening {
    std::size_t place = 0;
    Form form = Form::dropped;
};

/// The forms that these requests can take after their present ones, the mildest first.
std::vector<Loosening> loosenings(const Trials& trials, const Places& places, const Forms& now) {
    std::vector<Loosening> found;
    for (const std::size_t place : places) {
        for (const Form form : looser_forms(*trials.requests()[place], trials.rules())) {
            if (form > now[place]) {
                found.push_back({place, form});
            }
        }
    }
    std::ranges::stable_sort(found, {}, [&](const Loosening& each) {
        return sacrifice(*trials.requests()[each.place], each.form, trials.rules());
    });
    return found;
}

} // namespace

std::string shown_text(const Dependency& dependency) {
    const std::string& url = dependency.requirement ? dependency.requirement->url : std::string();
    return replace_all(dependency.text, url, without_credentials(url));
}

std::string setting_python(const std::string& version) {
    return fmt::format("set `python = \"{}\"`", version);
}

std::vector<std::string> single_changes(Trials& trials, const Places& in_conflict,
                                        bool may_remove) {
    std::vector<std::string> changes;
    Places changed;
    for (const auto [place, form] : loosenings(trials, in_conflict, trials.all())) {
        if (changes.size() == most_single_changes || contains(changed, place) ||
            (form == Form::dropped && !may_remove)) {
            continue;
        }
        Forms forms = trials.all();
        forms[place] = form;
        const auto chosen = trials.run(forms).chosen;
        std::string change = chosen ? change_in_words(*trials.requests()[place], form,
                                                      (*chosen)[place], trials.rules())
                                    : "";
        if (!change.empty()) {
            changes.push_back(std::move(change));
            changed.push_back(place);
        }
    }
    return changes;
}

std::vector<std::string> joint_changes(Trials& trials, const Places& in_conflict) {
    Forms forms = trials.all();
    Verdict verdict{.blamed = in_conflict};
    for (std::size_t step = 0; verdict.blamed && step < most_joint_steps; ++step) {
        const auto ways = loosenings(trials, trials.shrink(*verdict.blamed, forms), forms);
        if (ways.empty()) {
            break;
        }
        forms[ways[0].place] = ways[0].form;
        verdict = trials.run(forms);
    }
    if (!verdict.chosen) {
        return {};
    }
    std::vector<const Candidate*> chosen = *verdict.chosen;
    // A later change may have made an earlier one needless.
    for (std::size_t place = 0; place < forms.size(); ++place) {
        Forms fewer = forms;
        fewer[place] = Form::written;
        if (auto other = fewer != forms ? trials.run(fewer).chosen : std::nullopt) {
            forms = std::move(fewer);
            chosen = std::move(*other);
        }
    }
    std::vector<std::string> changes;
    for (std::size_t place = 0; place < forms.size(); ++place) {
        if (forms[place] != Form::written) {
            changes.push_back(change_in_words(*trials.requests()[place], forms[place],
                                              chosen[place], trials.rules()));
        }
    }
    return contains(changes, "") ? std::vector<std::string>() : changes;
}

} // namespace lockstep::resolver
