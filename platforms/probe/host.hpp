#pragma once

#include "base/diagnostic.hpp"
#include "base/os/process.hpp"
#include "platforms/host_facts.hpp"

namespace lockstep {

class Json;

struct HostDescription {
    TargetFacts facts;
    std::optional<Diagnostic> unusable_gpu;
};

/// Looks at this machine. Each answer is worked out when it is asked for, because waking a GPU
/// driver can take a second. If `LOCKSTEP_HOST` names a file written by `probe --json`, the facts
/// are that file's instead.
class HostProbe final : public HostFacts {
public:
    /// `root` is where `/dev`, `/opt`, `/proc` and `/sys` are looked for.
    explicit HostProbe(Variables variables, std::filesystem::path root = "/");

    TargetFacts basic_facts() const override;
    TargetFacts facts() const override;
    std::string described_by() const override;
    /// Why the facts lack a GPU that the machine has, and what to do about it.
    std::optional<Diagnostic> unusable_gpu() const;

    const Variables& variables() const { return variables_; }
    const std::filesystem::path& root() const { return root_; }

private:
    const HostDescription& description() const;

    Variables variables_;
    std::filesystem::path root_;
    mutable std::optional<HostDescription> description_;
};

/// The facts under the names that a manifest has for them; those that are absent are null.
Json facts_to_json(const TargetFacts& facts);
/// Reads a file written by `probe --json`. Throws Error.
HostDescription read_host_file(const std::filesystem::path& file);

} // namespace lockstep
