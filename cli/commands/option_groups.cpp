#include "cli/commands/option_groups.hpp"

namespace lockstep::cli {

Option frozen_option(bool& frozen) {
    return {"--frozen", &frozen, "use the lock as it is, without reading the manifest"};
}

Options trust_options(LockTrust& trust) {
    return {{"--locked", &trust.locked, "fail if there is no lock, instead of making one"},
            frozen_option(trust.frozen)};
}

Options group_options(GroupChoice& choice) {
    return {{"--group", &choice.named, "also take this group of packages; may be repeated", "NAME"},
            {"--dev", &choice.dev, "the same as --group dev"},
            {"--all-groups", &choice.all, "take every group"},
            {"--no-dev", &choice.no_dev, "leave out the group `dev`"},
            {"--no-default-groups", &choice.no_defaults, "take only the groups that are named"}};
}

Options environment_options(EnvironmentChoice& choice) {
    return joined({{{"--prefix", &choice.prefix,
                     "where the environment is, instead of .lockstep/TARGET", "DIR"}},
                   trust_options(choice.trust)});
}

Options use_options(EnvironmentChoice& choice) {
    return joined(
        {environment_options(choice),
         {{"--no-sync", &choice.no_sync, "use what is installed, even if the lock has changed"}}});
}

Option image_option(EnvironmentChoice& choice) {
    return {"--image", &choice.image,
            "use this squashfs or SIF file from `lockstep image`, and no project", "FILE"};
}

Options document_options(DocumentOptions& options) {
    return {
        {"--format",
         &options.format,
         "text, markdown for a pull request, or an offline html page",
         "FORMAT",
         {"text", "markdown", "html", "json"}},
        {"--out", &options.out, "write to a file; .md, .html and .json choose the format", "FILE"}};
}

Option only_option(std::vector<std::string>& only) {
    return {"--only", &only, "only these workloads, such as `matmul,train-cnn`", "NAMES"};
}

Options measuring_options(Measuring& measuring) {
    return {{"--quick", &measuring.quick, "time each workload only once"},
            only_option(measuring.only),
            {"--mode", &measuring.mode, "run only this mode", "MODE", {"strict", "native"}},
            {"--script", &measuring.script,
             "fingerprint this program's tensors instead of the suite's", "FILE"},
            {"--trace", &measuring.trace,
             "also record the script's operators, to find the first that differs"},
            {"--launcher", &measuring.launcher,
             "start the runner through this command, such as `srun`", "CMD"},
            {"--device",
             &measuring.device,
             "compute here instead of on the target's device",
             "DEVICE",
             {"cpu", "cuda", "ipu"}},
            {"--runner",
             &measuring.runner,
             "what drives torch (default: libtorch where it can)",
             "RUNNER",
             {"libtorch", "python"}}};
}

Option threads_option(std::vector<std::string>& threads) {
    return {"--threads", &threads,
            "the numbers of threads to time, such as `1,2,4` (default: doubling up to all cores)",
            "LIST"};
}

Options verdict_options(VerdictOptions& options) {
    return {{"--require",
             &options.require,
             "what strict mode must be for status 0 (default: close)",
             "VERDICT",
             {"identical", "close"}},
            {"--html", &options.html, "write a page that needs no network", "FILE"},
            {"--csv", &options.csv, "write a table for a spreadsheet", "FILE"}};
}

} // namespace lockstep::cli
