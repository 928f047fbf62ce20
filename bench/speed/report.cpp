#include "bench/speed/report.hpp"

#include "base/document/json_mapping.hpp"
#include "base/lists.hpp"
#include "bench/report_file.hpp"

#include <algorithm>

namespace lockstep::speed {
namespace {

constexpr bench::ReportFormat stored_format{"lockstep-speed", report_version, "bench speed"};

void map_count(JsonMapping& json, std::uint64_t& count) {
    json.convert(count, &Json::as_integer, count);
    json.check(count >= 1 && count <= 1'000'000'000, "a count is out of range");
}

/// The bounds keep every ratio and logarithm finite.
void map_amount(JsonMapping& json, double& amount) {
    json.convert(amount, &Json::as_number, amount);
    json.check(amount >= 1e-9 && amount <= 1e18, "a time or a rate is out of range");
}

void map_cpus(JsonMapping& json, Cpus& cpus) {
    json.required("total", cpus.total, map_count);
    json.required("allowed", cpus.allowed, map_count);
    json.required("usable", cpus.usable, map_count);
    json.required("cores", cpus.cores, map_count);
    json.required("instructions", cpus.instructions);
}

void map_point(JsonMapping& json, Point& point) {
    json.required("workload", point.workload);
    json.required("threads", point.threads, map_count);
    json.optional("precision", point.precision);
    json.required("seconds", point.seconds, map_amount);
    json.required("fastest", point.fastest, map_amount);
    json.required("slowest", point.slowest, map_amount);
    json.required("runs", point.runs, map_count);
    json.required("busy_cpus", point.busy_cpus);
    json.required("other_cpus", point.other_cpus);
    json.optional("operations", point.operations, map_amount);
    json.optional("bytes", point.bytes, map_amount);
    json.optional("startup_seconds", point.startup_seconds, map_amount);
}

void map_bandwidth(JsonMapping& json, Bandwidth& bandwidth) {
    json.required("threads", bandwidth.threads, map_count);
    json.required("bytes_per_second", bandwidth.bytes_per_second, map_amount);
}

void map_measurements(JsonMapping& json, Report& report) {
    json.required("cpus", report.cpus, map_cpus);
    json.required("memory", report.memory, map_bandwidth);
    json.required("speed", report.points, map_point);
    json.check(!report.points.empty(), "it holds no times");
}

void map_circumstances(JsonMapping& json, Report& report) {
    json.required("lockstep", report.lockstep_version);
    json.required("created", report.created);
    json.required("id", report.id);
    json.required("label", report.label);
    json.required("launcher", report.launcher);
    json.required("target", report.target);
    json.required("lock_digest", report.lock_digest);
    json.required("mode", report.mode);
    json.required("quick", report.quick);
    json.optional("script", report.script);
    json.optional("arguments", report.arguments);
    json.optional("script_sha256", report.script_digest);
    json.required("facts", report.facts);
}

} // namespace

std::optional<double> Point::gflops() const {
    return operations > 0 ? std::optional(operations / seconds / 1e9) : std::nullopt;
}

std::vector<std::string> Report::workloads() const {
    std::vector<std::string> names;
    for (const Point& point : points) {
        add_once(names, point.workload);
    }
    return names;
}

std::vector<Point> Report::curve(std::string_view workload) const {
    std::vector<Point> found = points;
    std::erase_if(found, [workload](const Point& point) { return point.workload != workload; });
    return found;
}

std::optional<double> Report::bandwidth(std::uint64_t threads) const {
    const Bandwidth* found =
        first_where(memory, [threads](const Bandwidth& each) { return each.threads == threads; });
    return found != nullptr ? std::optional(found->bytes_per_second) : std::nullopt;
}

void read_measurements(const Json& json, Report& report) {
    const auto read = JsonMapping::read<Report>(json, map_measurements);
    report.cpus = read.cpus;
    report.memory = read.memory;
    std::ranges::sort(report.memory, {}, &Bandwidth::threads);
    for (const std::string& workload : read.workloads()) {
        std::vector<Point> curve = read.curve(workload);
        std::ranges::stable_sort(curve, {}, &Point::threads);
        for (Point& point : curve) {
            point.speedup = curve.front().seconds / point.seconds;
            if (report.is_by_threads()) {
                point.efficiency = point.speedup * static_cast<double>(curve.front().threads) /
                                   static_cast<double>(point.threads);
            }
        }
        append_all(report.points, curve);
    }
}

Json point_json(const Point& point) {
    return JsonMapping::write(point, map_point)
        .set("speedup", point.speedup)
        .set("efficiency", point.efficiency)
        .set("gflops", point.gflops());
}

Json report_json(const Report& report) {
    const Json start = stored_format.heading();
    return JsonMapping::write(report, map_measurements,
                              JsonMapping::write(report, map_circumstances, start))
        .set("speed", transformed(report.points, point_json));
}

bool is_report(std::string_view text) {
    return stored_format.is_claimed_by(text);
}

Report parse_report(std::string_view text, const std::string& file) {
    Report report;
    stored_format.read(text, file, [&report](const Json& json) {
        report = JsonMapping::read<Report>(json, map_circumstances);
        read_measurements(json, report);
    });
    return report;
}

} // namespace lockstep::speed
