#include "deploy/slurm/scaling.hpp"

#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"

#include <algorithm>

namespace lockstep::slurm {
namespace {

Error invalid_scaling(const std::string& cause) {
    return {ErrorCode::invalid_input, "the report of distributed training is invalid", {cause}};
}

void add_exchange(const Json& node, ScalingRun& run) {
    if (const Json& transport = node["transport"]; !transport.is_null()) {
        run.nodes.back().transport = printable(transport.as_string());
    }
    const Json& times = node["all_reduce"];
    if (times.is_null()) {
        return;
    }
    const ScalingRun::AllReduce own{times.at("latency_seconds").as_number(),
                                    times.at("seconds").as_number(), times.at("bytes").as_number()};
    if (own.latency_seconds <= 0 || own.seconds <= 0 || own.bytes <= 0) {
        throw invalid_scaling("a figure of all-reduce is not positive");
    }
    const ScalingRun::AllReduce others = run.all_reduce.value_or(own);
    run.all_reduce = {std::max(own.latency_seconds, others.latency_seconds),
                      std::max(own.seconds, others.seconds), own.bytes};
}

ScalingRun parse_scaling_run(const Json& nodes) {
    ScalingRun run;
    for (const Json& node : nodes.as_array()) {
        run.nodes.push_back({node.at("node").as_string(), node.at("step_seconds").as_number(),
                             node.at("compute_seconds").as_number(),
                             node.at("weights").as_string()});
        add_exchange(node, run);
        run.loss = node.at("loss").as_number();
        if (run.nodes.back().step_seconds <= 0 || run.nodes.back().compute_seconds <= 0) {
            throw invalid_scaling("a time is not positive");
        }
    }
    if (run.nodes.empty()) {
        throw invalid_scaling("a run has no nodes");
    }
    return run;
}

} // namespace

double ScalingRun::bus_bytes_per_second() const {
    const auto count = static_cast<double>(nodes.size());
    return all_reduce ? all_reduce->bytes / all_reduce->seconds * 2 * (count - 1) / count : 0;
}

std::vector<std::string> ScalingRun::transports() const {
    std::vector<std::string> names = sort_unique(transformed(nodes, &NodeTimes::transport));
    std::erase(names, "");
    return names;
}

double ScalingRun::step_seconds() const {
    return std::ranges::max_element(nodes, {}, &NodeTimes::step_seconds)->step_seconds;
}

const ScalingRun::NodeTimes& ScalingRun::slowest() const {
    return *std::ranges::max_element(nodes, {}, &NodeTimes::compute_seconds);
}

double ScalingRun::slowest_ratio() const {
    std::vector<NodeTimes> sorted = nodes;
    std::ranges::sort(sorted, {}, &NodeTimes::compute_seconds);
    const std::size_t others = sorted.size() - 1;
    if (others == 0) {
        return 1;
    }
    return 2 * sorted.back().compute_seconds /
           (sorted[(others - 1) / 2].compute_seconds + sorted[others / 2].compute_seconds);
}

bool ScalingRun::weights_agree() const {
    return std::ranges::all_of(
        nodes, [this](const NodeTimes& node) { return node.weights == nodes.front().weights; });
}

std::vector<std::uint64_t> scaling_counts(std::uint64_t nodes) {
    std::vector<std::uint64_t> counts;
    for (std::uint64_t count = 1; count != 0 && count < nodes; count += count < 8 ? 1 : count) {
        counts.push_back(count);
    }
    counts.push_back(nodes);
    return counts;
}

Scaling parse_scaling(std::string_view text) {
    const Json json = Json::parse(text);
    if (json["format"] != Json("lockstep-scaling") || json.at("version").as_integer() != 1) {
        throw invalid_scaling("it is of another format, or from a newer lockstep");
    }
    Scaling scaling{.backend = json.at("backend").as_string()};
    for (const Json& run : json.at("runs").as_array()) {
        scaling.runs.push_back(parse_scaling_run(run));
    }
    if (scaling.runs.empty()) {
        throw invalid_scaling("it has no runs");
    }
    return scaling;
}

Json scaling_json(const Scaling& scaling) {
    Json::Array runs;
    for (const ScalingRun& run : scaling.runs) {
        Json::Object computing;
        for (const ScalingRun::NodeTimes& node : run.nodes) {
            computing.emplace_back(node.name, node.compute_seconds);
        }
        Json all_reduce;
        if (const auto& times = run.all_reduce) {
            all_reduce = Json::Object{{"latency_seconds", times->latency_seconds},
                                      {"seconds", times->seconds},
                                      {"bytes", times->bytes},
                                      {"bus_bytes_per_second", run.bus_bytes_per_second()}};
        }
        runs.emplace_back(
            Json::Object{{"nodes", run.nodes.size()},
                         {"step_seconds", run.step_seconds()},
                         {"speedup", scaling.runs.front().step_seconds() / run.step_seconds()},
                         {"slowest_node", run.slowest().name},
                         {"compute_seconds", computing},
                         {"loss", run.loss},
                         {"weights_agree", run.weights_agree()},
                         {"all_reduce", all_reduce}});
    }
    return Json::Object{{"backend", scaling.backend},
                        {"transports", scaling.runs.back().transports()},
                        {"slowest_node", scaling.runs.back().slowest().name},
                        {"runs", runs}};
}

} // namespace lockstep::slurm
