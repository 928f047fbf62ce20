#include "bench/causes.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"
#include "bench/suite.hpp"

#include <fmt/format.h>
#include <set>

namespace lockstep::bench {
namespace {

struct ComparedRun {
    const std::string& name;
    const Report& report;
    const ModeRun& run;
};

/// A fact, and the words that go before its value.
using ToldFact = std::pair<std::string_view, std::string_view>;

class CauseFinder {
public:
    CauseFinder(const ComparedRun& first, const ComparedRun& second)
        : first_(first), second_(second) {}

    bool differs(std::string_view fact) const {
        return first_.run.fact(fact) != second_.run.fact(fact);
    }

    void add(const std::string& factor, const std::string& first, const std::string& second) {
        if (first != second) {
            causes_.push_back({factor, fmt::format("`{}` has {}; `{}` has {}", first_.name,
                                                   first.empty() ? "none" : first, second_.name,
                                                   second.empty() ? "none" : second)});
        }
    }

    /// Adds one cause that tells those of the facts that differ.
    void add_facts(const std::string& factor, const std::vector<ToldFact>& parts) {
        const auto words = [&](const ComparedRun& side) {
            std::vector<std::string> told;
            for (const auto& [fact, lead] : parts) {
                if (differs(fact) && !side.run.fact(fact).empty()) {
                    told.push_back(std::string(lead) + side.run.fact(fact));
                }
            }
            return join(told, ", ");
        };
        add(factor, words(first_), words(second_));
    }

    /// For facts that not every report records, where an absent one says nothing.
    void add_known_facts(const std::string& factor, std::vector<ToldFact> parts) {
        std::erase_if(parts, [this](const ToldFact& part) {
            return first_.run.fact(part.first).empty() || second_.run.fact(part.first).empty();
        });
        add_facts(factor, parts);
    }

    /// Two random orders differ, though the facts are equal.
    void add_hash_order() {
        if (first_.run.fact("hash_order") == "random" && !differs("hash_order")) {
            causes_.push_back({"hash-order", "Python orders sets of strings anew in each run, "
                                             "unless `numerics = \"strict\"`"});
        }
        add_known_facts("hash-order", {{"hash_order", ""}});
    }

    /// A locked libm stands in for the host's.
    void add_libm() {
        const auto words = [](const ComparedRun& side) {
            return side.run.fact(side.run.fact("libm").empty() ? "libc" : "libm");
        };
        add("libm", words(first_), words(second_));
    }

    /// For a fact that is a list, and is its own factor: tells the items that only one side has.
    void add_list(const std::string& fact) {
        const auto own_items = [&fact](const ComparedRun& side, const ComparedRun& other) {
            const std::string items = ' ' + side.run.fact(fact);
            const std::string others = ' ' + other.run.fact(fact);
            std::vector<std::string> own;
            for (const std::string_view item : split(items, ',')) {
                if (!trim(item).empty() && !contains(split(others, ','), item)) {
                    own.emplace_back(trim(item));
                }
            }
            return join(own, ", ");
        };
        add(fact, own_items(first_, second_), own_items(second_, first_));
    }

    void add_build() {
        if (differs("build")) {
            add_facts("build", {{"build", ""}});
        } else if (differs("build_sha256")) {
            add_facts("build", {{"build_sha256", "a torch file with the SHA-256 "}});
        } else if (first_.report.lock_digest != second_.report.lock_digest &&
                   first_.report.environment_digest != second_.report.environment_digest) {
            causes_.push_back(
                {"build", fmt::format("`{}` and `{}` have the same torch from different locks, "
                                      "which `lockstep diff` compares",
                                      first_.name, second_.name)});
        }
    }

    void add_variables() {
        std::set<std::string> names;
        for (const ComparedRun* side : {&first_, &second_}) {
            for (const auto& [name, value] : side->run.variables) {
                if (variable(first_.run.variables, name) != variable(second_.run.variables, name)) {
                    names.insert(name);
                }
            }
        }
        const auto words = [&names](const ComparedRun& side) {
            std::vector<std::string> told;
            for (const auto& [name, value] : side.run.variables) {
                if (names.contains(name)) {
                    told.push_back(fmt::format("`{}={}`", name, value));
                }
            }
            return join(told, ", ");
        };
        add("settings", words(first_), words(second_));
    }

    void add_own_faults(std::string_view workload) {
        for (const ComparedRun* side : {&first_, &second_}) {
            if (side->report.damaged_files > 0) {
                causes_.push_back(
                    {"files", fmt::format("the environment of `{}` differs from its lock in {}{}",
                                          side->name, count_of(side->report.damaged_files, "file"),
                                          side->report.edited.empty()
                                              ? ""
                                              : ", with " + list_in_words(side->report.edited) +
                                                    " open for editing")});
            }
            if (side->run.find(workload)->repeatable == false) {
                causes_.push_back(
                    {"repeat",
                     fmt::format("`{}` gives other bits from one run to the next", side->name)});
            }
        }
    }

    bool found_any() const { return !causes_.empty(); }

    std::vector<NumericCause> finish() {
        if (causes_.empty()) {
            causes_.push_back(
                {"unknown", fmt::format("nothing recorded about `{}` and `{}` explains it; if a "
                                        "second run of each differs again, suspect the hardware",
                                        first_.name, second_.name)});
        }
        return std::move(causes_);
    }

private:
    ComparedRun first_;
    ComparedRun second_;
    std::vector<NumericCause> causes_;
};

void add_cpu_causes(CauseFinder& finder, Mode mode, std::string_view kind) {
    const bool script = kind == "script";
    if (script || kind == "hash") {
        finder.add_hash_order();
    }
    if (script || kind == "numpy") {
        finder.add_known_facts("numpy", {{"numpy", "version "}, {"numpy_kernels", "kernels for "}});
    }
    std::vector<ToldFact> kernels{{"architecture", ""}};
    if (!uses_no_torch(kind)) {
        kernels.emplace_back("aten_kernels", "ATen at ");
    }
    if (kind != "host" && kind != "python" && kind != "hash") {
        finder.add_facts("blas", {{"blas", ""}});
        finder.add_facts("threads", {{"threads", ""}});
        // Libraries count the cores unless they are pinned, and so may a script.
        if (mode == Mode::native || script) {
            finder.add_known_facts("cores", {{"cores", ""}});
        }
        // oneDNN and MKL choose by the CPU without telling, unless they are pinned.
        if (mode == Mode::native) {
            kernels.emplace_back("cpu", "");
        }
        if (!finder.differs("blas")) {
            kernels.emplace_back("blas_kernels", "BLAS kernels for ");
        }
    }
    finder.add_facts("cpu-kernels", kernels);
    if (kind != "hash") {
        finder.add_libm();
    }
}

} // namespace

std::vector<NumericCause> find_causes(const NamedReport& baseline, const NamedReport& other,
                                      Mode mode, std::string_view workload) {
    const ModeRun& first = baseline.report.runs.at(mode);
    const ModeRun& second = other.report.runs.at(mode);
    CauseFinder finder({baseline.name, baseline.report, first}, {other.name, other.report, second});
    const std::string& kind = first.find(workload)->kind;
    const bool on_cpus = kind == "host" || uses_no_torch(kind) ||
                         (first.fact("device") == "cpu" && second.fact("device") == "cpu");
    finder.add_own_faults(workload);
    finder.add_build();
    if (!on_cpus) {
        finder.add_facts(
            "device",
            {{"device", ""}, {"accelerator", ""}, {"gpu_libraries", ""}, {"driver", "driver "}});
        const auto tf32 = [&kind](const ModeRun& run) {
            return uses_tf32(run, kind) ? "it on for " + replace_all(run.fact("tf32"), " ", " and ")
                                        : "it off";
        };
        finder.add("tf32", tf32(first), tf32(second));
    }
    if (on_cpus || (kind == "script" && !finder.differs("device"))) {
        add_cpu_causes(finder, mode, kind);
    }
    if (!finder.differs("device") && !finder.differs("architecture")) {
        finder.add_variables();
    }
    if (on_cpus && !finder.found_any()) {
        finder.add_facts("cpu-kernels", {{"cpu", ""}});
        finder.add_known_facts("cores", {{"cores", ""}});
    }
    finder.add_facts("arguments", {{"arguments", "arguments with the digest "}});
    finder.add_list("modules");
    finder.add_list("provided");
    return finder.finish();
}

bool uses_tf32(const ModeRun& run, std::string_view kind) {
    const std::string uses = run.fact("tf32");
    return kind == "script" ? !uses.empty() : uses.find(kind) != std::string::npos;
}

std::string factor_title(std::string_view factor) {
    const Facts titles{{"build", "Build of torch"},
                       {"files", "Changed files"},
                       {"blas", "BLAS"},
                       {"cpu-kernels", "CPU kernels"},
                       {"threads", "Threads"},
                       {"tf32", "TF32"},
                       {"device", "Device"},
                       {"libm", "The C math library"},
                       {"cores", "Usable cores"},
                       {"numpy", "NumPy"},
                       {"hash-order", "Hash order"},
                       {"settings", "Variables"},
                       {"repeat", "Not repeatable"},
                       {"arguments", "The script's arguments"},
                       {"modules", "Modules"},
                       {"provided", "The site's libraries"}};
    const auto found = titles.find(factor);
    return found == titles.end() ? "Unknown" : found->second;
}

} // namespace lockstep::bench
