#include "base/lists.hpp"
#include "deploy/slurm/job.hpp"
#include "deploy/slurm/outcome.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators_all.hpp>

namespace lockstep::slurm {

TEST_CASE("a job asks for a GPU only if its target needs one", "[slurm]") {
    const auto [device, gpus, option, asked] =
        GENERATE(table<std::string, std::string, std::string, std::string>({
            {"cpu", "", "--mem=1G", ""},
            {"cuda", "", "--mem=1G", "--gres=gpu:1"},
            {"cuda", "a100:4", "--mem=1G", "--gres=gpu:a100:4"},
            {"cuda", "0", "--mem=1G", ""},
            {"cuda", "", "--gres=gpu:2", "--gres=gpu:2"},
            {"cuda", "", "--gres=lscratch:10", "--gres=lscratch:10,gpu:1"},
            {"cuda", "", "--gres=shard:2", "--gres=shard:2"},
            {"cuda", "", "--gres=none", "--gres=none"},
            {"cuda", "4", "--gpus-per-node=2", ""},
            {"cuda", "", "--gpus=2", ""},
        }));
    CAPTURE(device, gpus, option);
    const std::vector<std::string> options =
        sbatch_options({.settings = {.gpus = gpus, .options = {option}}, .device = device});
    const std::string* found =
        first_where(options, [](const std::string& each) { return each.starts_with("--gres"); });
    CHECK((found != nullptr ? *found : "") == asked);
}

TEST_CASE("an option that sbatch would misread, or that hides the job, is refused", "[slurm]") {
    const auto [option, cause] = GENERATE(table<std::string, std::string>({
        {"--mem 32G", "each option is one word that starts with a dash"},
        {"-p", "it has no value"},
        {"--output=log", "lockstep decides `--output`"},
        {"-N2", "lockstep decides `--nodes`"},
        {"--comment=a\nb", "it holds a line break or another control character"},
    }));
    CAPTURE(option);
    try {
        sbatch_options({.settings = {.options = {option}}});
        FAIL("the option was accepted");
    } catch (const Error& error) {
        CHECK(error.causes() == std::vector<std::string>{cause});
    }
}

TEST_CASE("a job's state follows from its status file and its log", "[slurm]") {
    const auto [status, log, state] = GENERATE(table<std::string, std::string, std::string>({
        {"nodes a b\nleft a\nleft b\nexit 0\n", "", "completed"},
        {"nodes a b\nleft a\nexit 0\n", "", "failed"},
        {"nodes a\nstep command\nfailed a command 7\nleft a\nexit 7\n", "", "failed"},
        {"nodes a\nstopped\nslurm TIMEOUT\n", "", "time-limit"},
        {"nodes a\n", "*** JOB 7 ON a CANCELLED AT 0 DUE TO NODE FAILURE ***\n", "node-failed"},
        {"nodes a\n", "*** JOB 8 ON a CANCELLED AT 0 ***\n", "unknown"},
        {"slurm CANCELLED\n", "", "cancelled"},
        {"nodes a\nleft a\nexit 0", "", "unknown"},
    }));
    CAPTURE(status, log);
    const JobOutcome outcome = judge_job("7", "cpu", parse_job_record(status), log, "/jobs/1/cpu");
    CHECK(std::string(to_string(outcome.state)) == state);
    CHECK(outcome.failure.has_value() == (state != "completed"));
}

} // namespace lockstep::slurm
