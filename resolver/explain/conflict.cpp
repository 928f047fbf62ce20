#include "resolver/explain/conflict.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"
#include "resolver/explain/changes.hpp"
#include "resolver/explain/story.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::resolver {
namespace {

/// A message has at most 12 lines. Its heading, the list of requests and the choice of torch's
/// build take three, and these are left for the causes and the hint.
constexpr std::size_t lines_to_share = 9;
constexpr std::size_t fewest_causes = 4;
constexpr std::size_t most_advice_trials = 3;

class Explainer {
public:
    explicit Explainer(const std::vector<Search*>& failed)
        : failed_(failed), trials_(failed), in_conflict_(fewest_in_conflict(trials_)),
          forms_(Trials::only(in_conflict_, trials_.all())), story_(fullest_story()) {}

    Conflict explain(const std::function<std::string()>& other_python) {
        for (const std::size_t place : in_conflict_) {
            add_once(conflict_.requests, shown_text(*trials_.requests()[place]->dependency));
        }
        for (const Ending& ending : story_.endings()) {
            conflict_.packages.insert(ending.package->name);
            if (ending.is_contested) {
                conflict_.contested.insert(ending.package->name);
            }
        }
        const bool blames_python =
            rests_on_python() || std::ranges::any_of(story_.endings(), [](const Ending& ending) {
                return ending.words.blames_python;
            });
        const std::string python = blames_python && has_wheels() ? other_python() : "";
        const std::string context = place_python(!python.empty());
        advise(python);
        const auto taken = static_cast<std::size_t>(std::ranges::count(conflict_.hint, '\n') +
                                                    (context.empty() ? 1 : 2));
        conflict_.causes =
            story_.sentences(std::max(lines_to_share, taken + fewest_causes) - taken);
        if (!context.empty()) {
            add_once(conflict_.causes, context);
        }
        return std::move(conflict_);
    }

private:
    const TargetSpec& spec() const { return trials_.rules().spec(); }
    bool has_wheels() const { return !spec().requests.pypi.empty(); }

    /// With the newest Python, one request may fail by itself, while the others only rule out the
    /// older Pythons. So the story is that of the first graph in which the most of them take part.
    Story fullest_story() {
        std::vector<Statement> fullest;
        std::size_t most = 0;
        for (Search* search : failed_) {
            Graph& graph = search->graph();
            auto core = conflict_core(graph, trials_.edges_of(graph, forms_));
            const auto count =
                static_cast<std::size_t>(std::ranges::count_if(core, [&](const Statement& each) {
                    return trials_.request_of(*each.edge).has_value();
                }));
            if (graph_ == nullptr || count > most) {
                graph_ = &graph;
                fullest = std::move(core);
                most = count;
            }
            if (most >= in_conflict_.size()) {
                break;
            }
        }
        return {*graph_, fullest};
    }

    bool rests_on_python() const {
        return std::ranges::any_of(story_.links(), [](const Link& link) {
            return link.from == nullptr && link.to->name == "python" && !link.to->is_virtual;
        });
    }

    /// A graph with wheels has its Python as a fact. Lists it among the requests if it is to blame,
    /// and gives the sentence that says which Pythons were tried, or "".
    std::string place_python(bool another_fits) {
        if (graph_->scope() == nullptr) {
            return "";
        }
        const std::string own = graph_->scope()->abi().version.str();
        const bool is_named = another_fits || in_conflict_.empty();
        if (is_named) {
            conflict_.requests.insert(conflict_.requests.begin(),
                                      std::string(trim("python " + spec().python)));
        }
        std::vector<std::string> others;
        for (Search* search : failed_) {
            if (&search->graph() != graph_) {
                others.push_back(search->graph().scope()->abi().version.str());
            }
        }
        if (!others.empty()) {
            return fmt::format("that is with Python {}; nothing fits with Python {} either", own,
                               list_in_words(others, "or"));
        }
        return rests_on_python() && !is_named ? "the target has Python " + own : "";
    }

    /// An ending's own advice, such as to correct a name or a fact. It counts only if the conflict
    /// would be gone with that ending, and not if that is merely how some odd builds fail.
    const NoCandidates* advice_of_an_ending() {
        std::size_t count = 0;
        for (const Ending& ending : story_.endings()) {
            if (!ending.words.hint.empty() && ++count <= most_advice_trials &&
                (ending.package->name == "python" ||
                 trials_.fit_but_for(*ending.package, forms_))) {
                return &ending.words;
            }
        }
        return nullptr;
    }

    void advise(const std::string& python) {
        const NoCandidates* advice = advice_of_an_ending();
        // Giving up a request is poor advice for a dead end that can be opened.
        const bool may_remove = advice == nullptr || !conflict_.contested.empty();
        std::vector<std::string> changes = single_changes(trials_, in_conflict_, may_remove);
        if (!python.empty()) {
            changes.insert(changes.begin(), setting_python(python));
            advice = advice != nullptr && advice->blames_python ? nullptr : advice;
        }
        std::string tried = join(changes, ", or ");
        if (changes.empty() && advice == nullptr) {
            changes = joint_changes(trials_, in_conflict_);
            tried = list_in_words(changes) + ", since no one change is enough";
        }
        std::vector<std::string> lines;
        if (advice != nullptr) {
            lines.push_back(advice->hint);
        }
        if (!changes.empty()) {
            lines.push_back(fmt::format("in {}, {}", spec().manifest.name, tried));
        } else if (advice == nullptr) {
            lines.push_back(fmt::format("loosen or remove {} in {}",
                                        list_in_words(each_in_backticks(conflict_.requests), "or"),
                                        spec().manifest.name));
        }
        conflict_.hint = join(lines, "\nor, ");
        conflict_.hint_kind = advice != nullptr ? advice->hint_kind : HintKind::loosen_requests;
    }

    const std::vector<Search*>& failed_;
    Trials trials_;
    Places in_conflict_;
    Forms forms_;
    Graph* graph_ = nullptr; ///< the one that the story is about
    Story story_;
    Conflict conflict_;
};

} // namespace

Conflict explain_conflict(const std::vector<Search*>& failed,
                          const std::function<std::string()>& other_python) {
    return Explainer(failed).explain(other_python);
}

} // namespace lockstep::resolver
