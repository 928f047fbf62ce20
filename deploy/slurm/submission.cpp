#include "deploy/slurm/submission.hpp"

#include "base/document/json_mapping.hpp"
#include "base/error.hpp"
#include "base/io/listing.hpp"
#include "base/text.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::embedded {
std::string_view scaling_program();
}

namespace lockstep::slurm {
namespace {

constexpr std::string_view submissions_folder = "lockstep-jobs";
constexpr std::string_view submission_file = "submission.json";

std::uint64_t last_submission_number(const fs::path& project_dir, bool queued) {
    const fs::path parent = project_dir / submissions_folder;
    std::uint64_t last = 0;
    for (const std::string& name : names_in(parent)) {
        if (!queued || fs::exists(parent / name / submission_file)) {
            last = std::max(last, parse_unsigned(name).value_or(0));
        }
    }
    return last;
}

void map_submitted_job(JsonMapping& json, SubmittedJob& job) {
    json.required("target", job.target);
    json.required("id", job.id.number);
    json.required("cluster", job.id.cluster);
    json.required("pack", job.pack);
    json.check(parse_unsigned(job.id.number) && !job.target.empty() &&
                   !job.target.starts_with('.') && job.target.find('/') == std::string::npos,
               "a job's number or target is invalid");
}

void map_submission(JsonMapping& json, Submission& submission) {
    json.required("bench", submission.bench);
    json.optional("speed", submission.speed);
    json.required("jobs", submission.jobs, map_submitted_job);
    json.check(!submission.jobs.empty(), "it names no job");
}

void write_submission(const Submission& submission) {
    const Json start = Json::Object{{"format", "lockstep-submission"}, {"version", 1}};
    const Json json = JsonMapping::write(submission, map_submission, start);
    write_file_atomically(submission.folder / submission_file, json.dump() + '\n');
}

void write_job_files(const JobPlan& plan) {
    make_directories(plan.folder);
    write_file_atomically(plan.folder / script_file, job_script(plan));
    // NFS shows another host's new file late, but what it appends to a known one at the next open.
    write_file_atomically(plan.folder / status_file, "");
    write_file_atomically(plan.folder / log_file, "");
    if (!plan.command.empty()) {
        write_file_atomically(plan.folder / output_file, "");
    }
    if (plan.scaling_steps > 0) {
        write_file_atomically(plan.folder / scaling_program_file, embedded::scaling_program());
    }
}

} // namespace

fs::path next_submission_folder(const fs::path& project_dir) {
    return project_dir / submissions_folder /
           std::to_string(last_submission_number(project_dir, false) + 1);
}

fs::path last_submission_folder(const fs::path& project_dir) {
    const std::uint64_t last = last_submission_number(project_dir, true);
    if (last == 0) {
        throw Error(ErrorCode::not_found, "this project has submitted no job", {},
                    "if it was submitted with `--out`, name that folder");
    }
    const fs::path folder = project_dir / submissions_folder / std::to_string(last);
    return fs::is_symlink(folder) ? fs::canonical(folder) : folder;
}

fs::path make_submission_folder(const fs::path& project_dir) {
    make_directories(project_dir / submissions_folder);
    while (true) {
        if (fs::path folder = next_submission_folder(project_dir); fs::create_directory(folder)) {
            return folder;
        }
    }
}

void number_submission(const fs::path& project_dir, const fs::path& folder) {
    std::error_code failure;
    fs::create_directory(project_dir / submissions_folder, failure);
    // A link within the project survives a move of both.
    const fs::path real = fs::weakly_canonical(folder);
    const fs::path inside = real.lexically_relative(fs::weakly_canonical(project_dir));
    const bool moves_along =
        *inside.begin() != ".." && !fs::is_symlink(project_dir / submissions_folder);
    do {
        fs::create_directory_symlink(moves_along ? ".." / inside : real,
                                     next_submission_folder(project_dir), failure);
    } while (failure == std::errc::file_exists);
}

void submit_jobs(const Scheduler& scheduler, const std::vector<JobPlan>& plans,
                 Submission& submission) {
    try {
        std::ranges::for_each(plans, write_job_files);
        for (const JobPlan& plan : plans) {
            submission.jobs.push_back({plan.target, scheduler.submit(plan), plan.pack});
            write_submission(submission);
        }
    } catch (const Error&) {
        for (; !submission.jobs.empty(); submission.jobs.pop_back()) {
            scheduler.cancel(submission.jobs.back().id);
        }
        remove_tree(submission.folder / submission_file);
        throw;
    }
}

Submission read_submission(const fs::path& folder) {
    const fs::path file = folder / submission_file;
    const std::optional<std::string> text =
        fs::is_directory(folder) ? read_file_if_present(file) : std::nullopt;
    if (!text) {
        throw Error(ErrorCode::not_found,
                    fmt::format("`{}` is not the folder of a submission", folder.string()),
                    {fmt::format("it has no `{}`", submission_file)},
                    fmt::format("name one such as `{}/1`, or none for the project's last",
                                submissions_folder));
    }
    try {
        Submission submission = parse_submission(*text);
        submission.folder = fs::absolute(folder).lexically_normal();
        return submission;
    } catch (const Error& error) {
        throw error.within(fmt::format("cannot read `{}`", file.string()));
    }
}

Submission parse_submission(std::string_view text) {
    const Json json = Json::parse(text);
    if (json["format"] != Json("lockstep-submission") || json.at("version").as_integer() != 1) {
        throw Error(ErrorCode::invalid_input, "it is of another format, or from a newer lockstep");
    }
    return JsonMapping::read<Submission>(json, map_submission);
}

} // namespace lockstep::slurm
