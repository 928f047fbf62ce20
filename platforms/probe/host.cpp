#include "platforms/probe/host.hpp"

#include "base/error.hpp"
#include "base/io/files.hpp"
#include "base/io/text_file.hpp"
#include "base/json.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "base/text_encoding.hpp"
#include "platforms/cpu_levels.hpp"
#include "platforms/probe/accelerators.hpp"
#include "platforms/probe/processor.hpp"
#include "platforms/torch_builds.hpp"

#include <algorithm>

namespace lockstep {
namespace {

std::optional<Level> level_in(const Json& value) {
    return value.is_null() ? std::nullopt : std::optional(Level::parse(value.as_string()));
}

std::string text_in(const Json& value) {
    return value.is_null() ? "" : value.as_string();
}

TargetFacts facts_from_json(const Json& host) {
    TargetFacts facts{.platform = parse_platform(host.at("platform").as_string()),
                      .macos = level_in(host["macos"]),
                      .cpu = parse_cpu_level(text_in(host["cpu"])),
                      .cuda = level_in(host["cuda"]),
                      .rocm = level_in(host["rocm"]),
                      .ipu = text_in(host["ipu"])};
    if (is_linux(facts.platform)) {
        facts.glibc = level_in(host.at("glibc"));
    }
    if (!host["gpu"].is_null()) {
        for (const Json& capability : host["gpu"].as_array()) {
            facts.gpu.push_back(Level::parse(capability.as_string()));
        }
    }
    std::sort(facts.gpu.begin(), facts.gpu.end());
    return facts;
}

std::optional<Diagnostic> unusable_gpu_in(const Json& host) {
    Accelerators found;
    found.nvidia.problem = text_in(host["nvidia"]["problem"]);
    found.rocm.version = level_in(host["rocm"]);
    if (const Json& gpus = host["amd"]["gpus"]; !gpus.is_null()) {
        found.rocm.gpus = transformed(gpus.as_array(), text_in);
    }
    return found.unusable_gpu();
}

} // namespace

HostProbe::HostProbe(Variables variables, fs::path root)
    : variables_(std::move(variables)), root_(std::move(root)) {}

std::string HostProbe::described_by() const {
    return variable(variables_, "LOCKSTEP_HOST");
}

TargetFacts HostProbe::basic_facts() const {
    if (described_by().empty()) {
        return running_platform();
    }
    const TargetFacts all = facts();
    return {.platform = all.platform, .glibc = all.glibc, .macos = all.macos, .cpu = all.cpu};
}

TargetFacts HostProbe::facts() const {
    return description().facts;
}

std::optional<Diagnostic> HostProbe::unusable_gpu() const {
    return description().unusable_gpu;
}

const HostDescription& HostProbe::description() const {
    if (description_) {
        return *description_;
    }
    if (described_by().empty()) {
        const Accelerators found = Accelerators::find(variables_, root_);
        return description_.emplace(
            HostDescription{found.added_to(running_platform()), found.unusable_gpu()});
    }
    try {
        return description_.emplace(read_host_file(described_by()));
    } catch (const Error& failure) {
        throw failure.within("cannot use `LOCKSTEP_HOST`");
    }
}

Json facts_to_json(const TargetFacts& facts) {
    const auto level = [](const std::optional<Level>& value) {
        return value ? Json(value->str()) : Json();
    };
    const auto text = [](const std::string& value) { return value.empty() ? Json() : Json(value); };
    return Json::Object{{"platform", to_string(facts.platform)},
                        {"glibc", level(facts.glibc)},
                        {"macos", level(facts.macos)},
                        {"cpu", text(facts.cpu)},
                        {"cuda", level(facts.cuda)},
                        {"gpu", to_strings(facts.gpu)},
                        {"rocm", level(facts.rocm)},
                        {"ipu", text(facts.ipu)}};
}

HostDescription read_host_file(const fs::path& file) {
    const std::string text = decode_text(read_text_file(file), file.string());
    try {
        const Json host = Json::parse(text);
        return {facts_from_json(host), unusable_gpu_in(host)};
    } catch (const Error& failure) {
        throw failure.within("`" + file.string() + "` does not describe a machine")
            .with_hint("make the file with `lockstep probe --json > FILE` on that machine");
    }
}

} // namespace lockstep
