#include "platforms/probe/host_report.hpp"

#include "base/os/file_system.hpp"
#include "base/os/workers.hpp"
#include "base/program.hpp"
#include "base/text.hpp"

#include <fmt/format.h>
#include <fstream>
#include <sys/utsname.h>

namespace lockstep {
namespace {

namespace fs = std::filesystem;

std::string distribution(const fs::path& root) {
    std::ifstream file(root / "etc/os-release");
    constexpr std::string_view key = "PRETTY_NAME=";
    for (std::string line; std::getline(file, line);) {
        if (line.starts_with(key)) {
            return replace_all(line.substr(key.size()), "\"", "");
        }
    }
    return "";
}

std::optional<SlurmJob> slurm_job(const Variables& variables) {
    SlurmJob job{variable(variables, "SLURM_JOB_ID"), variable(variables, "SLURM_CLUSTER_NAME"),
                 variable(variables, "SLURM_JOB_PARTITION"),
                 variable(variables, "SLURM_JOB_NODELIST")};
    return job.id.empty() ? std::nullopt : std::optional(job);
}

Json nvidia_json(const NvidiaDriver& driver) {
    if (driver.version.empty() && driver.problem.empty()) {
        return {};
    }
    Json::Array gpus;
    for (const NvidiaGpu& gpu : driver.gpus) {
        gpus.emplace_back(Json::Object{
            {"name", gpu.name}, {"capability", gpu.capability.str()}, {"memory", gpu.memory}});
    }
    return Json::Object{{"driver", text_or_null(driver.version)},
                        {"cuda", driver.cuda ? Json(driver.cuda->str()) : Json()},
                        {"gpus", gpus},
                        {"problem", text_or_null(driver.problem)}};
}

Json amd_json(const Rocm& rocm) {
    if (!rocm.version && rocm.gpus.empty()) {
        return {};
    }
    return Json::Object{{"rocm", rocm.version ? Json(rocm.version->str()) : Json()},
                        {"gpus", rocm.gpus}};
}

Json poplar_json(const Poplar& poplar) {
    if (poplar.sdk.empty() && poplar.ipus.empty()) {
        return {};
    }
    return Json::Object{{"sdk", text_or_null(poplar.sdk.string())},
                        {"version", text_or_null(poplar.version)},
                        {"enabled", poplar.enabled},
                        {"ipus", text_or_null(poplar.ipus)}};
}

Json slurm_json(const std::optional<SlurmJob>& job) {
    if (!job) {
        return {};
    }
    return Json::Object{{"job", job->id},
                        {"cluster", text_or_null(job->cluster)},
                        {"partition", text_or_null(job->partition)},
                        {"nodes", text_or_null(job->nodes)}};
}

} // namespace

HostReport HostReport::of(const HostProbe& host, std::vector<FileSystem> places) {
    if (!host.described_by().empty()) {
        return {.facts = host.facts(), .described_by = host.described_by()};
    }
    for (FileSystem& place : places) {
        place.type = file_system_type(place.path);
    }
    utsname names{};
    uname(&names);
    Accelerators found = Accelerators::find(host.variables(), host.root());
    return {.facts = found.added_to(host.basic_facts()),
            .host_name = lockstep::host_name(),
            .system = distribution(host.root()),
            .kernel = names.release,
            .processor = running_processor(host.root()),
            .cores = usable_cores(),
            .accelerators = std::move(found),
            .has_slurm = find_program("sbatch", host.variables()).has_value(),
            .job = slurm_job(host.variables()),
            .file_systems = std::move(places)};
}

Json HostReport::to_json() const {
    Json json = facts_to_json(facts);
    if (!described_by.empty()) {
        return json.set("described_by", described_by);
    }
    Json::Array places;
    for (const FileSystem& place : file_systems) {
        places.emplace_back(Json::Object{{"role", place.role},
                                         {"path", place.path.string()},
                                         {"type", text_or_null(place.type)}});
    }
    json.set("host", host_name);
    json.set("system", text_or_null(system));
    json.set("kernel", kernel);
    json.set("processor", Json::Object{{"model", text_or_null(processor.model)},
                                       {"features", processor.features},
                                       {"cores", cores}});
    json.set("nvidia", nvidia_json(accelerators.nvidia));
    json.set("amd", amd_json(accelerators.rocm));
    json.set("poplar", poplar_json(accelerators.poplar));
    json.set("slurm", slurm_json(job));
    json.set("file_systems", places);
    return json;
}

} // namespace lockstep
