#include "bench/script_runs.hpp"

#include "base/document/json_mapping.hpp"
#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "bench/facts.hpp"
#include "bench/launch.hpp"
#include "bench/measure.hpp"
#include "bench/script/arguments.hpp"
#include "bench/script/divergence.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <fmt/ranges.h>

namespace lockstep::bench {
namespace {

/// What is kept of one run, to compare it with the others.
struct RunSummary {
    Facts results; ///< for each name, the type, the shape and the hash
    Facts facts;
    std::optional<Trace> trace;
    bool is_operators_only = false; ///< it left no result, so that its trace stands for one
};

/// The one result of a traced script that leaves none.
RawResult result_of_operators(const Trace& trace, std::string& bytes) {
    if (trace.left_out > 0) {
        throw Error(ErrorCode::invalid_input, "the script leaves no tensor to fingerprint",
                    {fmt::format("its trace cannot stand for one, since it holds only the first {} "
                                 "of {} operators",
                                 trace.calls.size(), trace.calls.size() + trace.left_out)},
                    "at the script's top level, set `results = {\"name\": tensor, ...}`");
    }
    Sha256Hasher hasher;
    for (const TracedCall& call : trace.calls) {
        hasher.update(fmt::format("{:08x}", call.outputs));
    }
    // A report's numbers are doubles, which hold six bytes exactly.
    const Sha256 digest = hasher.finish();
    bytes.assign(digest.bytes().begin(), digest.bytes().begin() + 6);
    bytes.resize(8);
    return {.name = "operators", .output = TensorView{NumberType::int64, {1}, bytes}};
}

/// The outputs of the operators that draw random numbers.
std::vector<std::uint32_t> draws_in(const Trace& trace) {
    std::vector<std::uint32_t> draws;
    for (const TracedCall& call : trace.calls) {
        if (trace.places[call.place].is_random) {
            draws.push_back(call.outputs);
        }
    }
    return draws;
}

class ScriptRunner {
public:
    ScriptRunner(const Subject& subject, const BenchOptions& options, Mode mode,
                 RunnerRequest request, Reporter& reporter)
        : subject_(subject), options_(options), mode_(mode), request_(std::move(request)),
          reporter_(reporter) {}

    ModeRun run() {
        std::vector<RunSummary> runs;
        runs.push_back(start(options_.trace));
        runs.push_back(start(runs[0].is_operators_only));
        const bool differ = runs[0].results != runs[1].results;
        if (differ && runs[0].trace && !runs[1].trace) {
            runs.push_back(start(true));
            run_.script.is_changed_by_trace =
                runs[2].results == runs[0].results && start(false).results == runs[1].results;
        }
        for (std::size_t i = 0; i < names_.size(); ++i) {
            const auto agrees = [&](const RunSummary& each) {
                return variable(each.results, names_[i]) == variable(runs[0].results, names_[i]);
            };
            run_.results[i].repeatable =
                run_.script.is_changed_by_trace || std::ranges::all_of(runs, agrees);
        }
        if (differ && !run_.script.is_changed_by_trace) {
            seek_cause(runs[0], runs.back());
            run_.script.has_other_results = std::ranges::any_of(runs, [this](const auto& each) {
                return std::ranges::any_of(each.results, [this](const auto& result) {
                    return !contains(names_, result.first);
                });
            });
        }
        run_.script.trace = std::move(runs[0].trace);
        return std::move(run_);
    }

private:
    RunnerReply launch(bool is_traced) {
        request_.trace = is_traced;
        reporter_.begin(fmt::format("Running `{}` in {} mode (run {}{})", options_.script.string(),
                                    to_string(mode_), ++count_, is_traced ? ", traced" : ""),
                        0, Reporter::Unit::items);
        try {
            return launch_runner(subject_, options_, Runner::python, mode_, request_, reporter_);
        } catch (const Error& error) {
            if (count_ == 1 && mode_ == options_.modes.front()) {
                throw;
            }
            throw error.with_hint("its first run ended well, and it is run twice in each mode: it "
                                  "must not be stopped by files that an earlier run left");
        }
    }

    RunSummary start(bool is_traced) {
        RunnerReply reply = launch(is_traced);
        reporter_.end();
        RunSummary summary{.facts = reply.facts};
        std::string bytes;
        if (is_traced) {
            summary.trace = JsonMapping::read<Trace>(Json::parse(reply.trace), map_trace);
            summary.is_operators_only = reply.results.empty() && !summary.trace->calls.empty();
            if (summary.is_operators_only) {
                reply.results.push_back(result_of_operators(*summary.trace, bytes));
            }
        }
        const bool is_reported = names_.empty() && (!is_traced || summary.is_operators_only);
        if (is_reported && !reply.results.empty()) {
            check_selection(transformed(reply.results, &RawResult::name), options_.only);
        }
        std::erase_if(reply.results, [this](const RawResult& each) {
            return !is_selected(each.name, options_.only);
        });
        for (const RawResult& each : reply.results) {
            const TensorView output = each.output.value_or(TensorView{});
            summary.results[each.name] = fmt::format("{} {} {}", to_string(output.type),
                                                     output.shape, Sha256::of(output.bytes).hex());
        }
        if (is_reported) {
            record(reply);
        }
        return summary;
    }

    void record(const RunnerReply& reply) {
        run_ =
            describe_run(reply, torch_of(subject_.target), fs::weakly_canonical(subject_.folder));
        run_.results = measure_tensors(reply.results);
        names_ = transformed(reply.results, &RawResult::name);
        const auto is_number = [](const WorkloadResult& each) { return each.shape.empty(); };
        if (mode_ == options_.modes.front() && std::ranges::all_of(run_.results, is_number)) {
            reporter_.note("the script leaves only single numbers; if they are settings and not "
                           "results, set `results = {\"name\": tensor, ...}` at its top level");
        }
        if (const std::string others = variable(reply.facts, "no_results");
            mode_ == options_.modes.front() && !others.empty()) {
            const auto names = transformed(split(others, '\n'),
                                           [](std::string_view name) { return std::string(name); });
            reporter_.warning(fmt::format("the report leaves out {} of the script's `results`",
                                          list_first_in_words(each_in_backticks(names), 3)),
                              "only numbers, tensors, arrays and modules are compared; give text "
                              "as `list(text.encode())`, and a table as `table.to_numpy()`");
        }
        if (!options_.arguments.empty()) {
            run_.facts["arguments"] = arguments_digest(options_.arguments, subject_.inherited);
        }
    }

    void seek_cause(const RunSummary& one, const RunSummary& other) {
        for (const char* source : {"torch", "random", "numpy", "default_rng", "hash-order"}) {
            const std::string fact = fmt::format("seed.{}", source);
            if (variable(one.facts, fact) != variable(other.facts, fact)) {
                run_.script.unseeded.emplace_back(source);
            }
        }
        if (one.trace && other.trace) {
            run_.script.divergence = first_divergence({*one.trace, *other.trace});
            if (one.trace->left_out == 0 && draws_in(*one.trace) == draws_in(*other.trace)) {
                std::erase(run_.script.unseeded, "torch");
            }
        }
    }

    const Subject& subject_;
    const BenchOptions& options_;
    Mode mode_;
    RunnerRequest request_;
    Reporter& reporter_;
    unsigned count_ = 0;
    ModeRun run_;
    std::vector<std::string> names_; ///< of `run_.results`, before long ones were shortened
};

} // namespace

ModeRun run_script(const Subject& subject, const BenchOptions& options, Mode mode,
                   const RunnerRequest& request, Reporter& reporter) {
    return ScriptRunner(subject, options, mode, request, reporter).run();
}

} // namespace lockstep::bench
