#pragma once

#include "bench/report.hpp"
#include "bench/suite.hpp"

namespace lockstep::bench {

// A runner reads its request from stdin and replies on stdout, so that it needs no folder in common
// with lockstep, and any launcher can stand between them.
//
// The request is lines of `key value`, an empty line, and the source of the suite or the script.
// The reply is records: a line end, `@lockstep KIND [WORD...] LENGTH`, a line end, and LENGTH
// bytes. Whatever a launcher prints between them is skipped.

struct RunnerRequest {
    std::string device; ///< `cpu`, `cuda` or `ipu`
    bool deterministic = false;
    bool needs_torch = true; ///< the Python runner can run some workloads without importing it
    double seconds = 0;      ///< to spend on timing each workload; 0 for a single timed run
    std::vector<std::string> variables; ///< those to report
    std::vector<Workload> workloads;
    std::vector<std::string> load; ///< shared libraries for the LibTorch runner to open, in order
    std::string script;            ///< the path that `source` came from, if it is not the suite
    std::vector<std::string> argv; ///< the script's name as it was typed, and its arguments
    bool trace = false;
    std::string source;
};

/// What to send to the LibTorch runner.
std::string libtorch_input(const RunnerRequest& request);
/// What to send to `python -`: the Python runner, with the request inside.
std::string python_input(const RunnerRequest& request);

struct RawResult {
    std::string name;
    std::string failure;
    std::optional<TensorView> output;
    std::optional<TensorView> repeat;
    std::optional<TensorView> reference;
    std::optional<TensorView> tolerance;
    std::vector<double> seconds;
};

struct RunnerReply {
    std::shared_ptr<const std::string> text; ///< into which the tensors point
    unsigned starts = 0;                     ///< how many runners replied
    std::string stage; ///< the last that was begun: `import`, `device` or `work`
    std::string abort; ///< why the runner gave up
    bool complete = false;
    Facts facts;
    Variables variables;
    std::vector<RawResult> results;
    std::string_view trace; ///< as JSON, if one was asked for
};

/// Reads as far as the records are whole. Throws Error for one that makes no sense.
RunnerReply parse_reply(std::string output);

} // namespace lockstep::bench
