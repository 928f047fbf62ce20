// Targets for what `submit` reads back from a job's folder.

#include "deploy/slurm/outcome.hpp"
#include "deploy/slurm/scaling.hpp"
#include "deploy/slurm/submission.hpp"
#include "tests/fuzz/targets.hpp"

namespace lockstep::fuzz {
namespace {

void fuzz_job_status(std::string_view input) {
    const slurm::JobRecord record = slurm::parse_job_record(input);
    for (const std::string& node : record.nodes) {
        require(node.find('/') == std::string::npos && node != "..", "a node names one folder");
    }
    const slurm::JobOutcome outcome = slurm::judge_job("7", "cpu", record, input, "/jobs/1/cpu");
    require(outcome.failure.has_value() != (outcome.state == slurm::JobState::completed),
            "every ending but success is explained");
    require(!outcome.failure || outcome.command_status != 0, "a failure never has status 0");
}

void fuzz_submission(std::string_view input) {
    require(!slurm::parse_submission(input).jobs.empty(), "a submission has a job");
}

void fuzz_scaling(std::string_view input) {
    const slurm::Scaling scaling = slurm::parse_scaling(input);
    require(!slurm::scaling_json(scaling).dump().empty(), "a report can be shown");
    require(!(scaling.runs.back().slowest_ratio() < 1), "no node is slower than the slowest");
}

} // namespace

std::vector<Target> job_targets() {
    return {
        {"job-status",
         fuzz_job_status,
         {"nodes a b\nstorage /tmp/a b\nallocation --account=c\nstep command\nfailed a return 1\n",
          "nodes a b\nstep command\nfailed b command 7\nleft a\nleft b\nexit 7\nslurm FAILED\n",
          "nodes a b\nstopped\ndown b\n*** JOB 7 ON a CANCELLED AT 0 DUE TO NODE FAILURE ***\n"}},
        {"submission",
         fuzz_submission,
         {R"({"format": "lockstep-submission", "version": 1, "bench": true,
              "jobs": [{"target": "cpu", "id": "7", "cluster": "", "pack": ""}]})"}},
        {"scaling",
         fuzz_scaling,
         {R"({"format": "lockstep-scaling", "version": 1, "backend": "gloo", "runs": [[{"node": "a",
              "step_seconds": 0.2, "compute_seconds": 0.1, "loss": 2.5, "weights": "00"}]]})"}},
    };
}

} // namespace lockstep::fuzz
