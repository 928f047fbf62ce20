#pragma once

#include "base/document/manifest_file.hpp"
#include "base/timestamp.hpp"
#include "packages/conda/match_spec.hpp"
#include "packages/pypi/requirement.hpp"
#include "platforms/target_facts.hpp"
#include "platforms/torch_builds.hpp"

#include <map>
#include <set>

namespace lockstep {

enum class Interpreter { conda, system };
enum class IndexStrategy { first, merged };
enum class Numerics { native, strict };
/// uv's `if-necessary-or-explicit` reads as `if_necessary`.
enum class Prerelease { if_necessary, allow, disallow, explicit_only };

/// What `import` keeps of another tool's lock. A pin binds a package that is needed, and asks for
/// none.
struct Pin {
    std::string version; ///< exact, in the ecosystem's own spelling
    std::string build;   ///< a conda package's, or ""
    /// The file must have one of these, each `sha256:HEX` or `md5:HEX`, sorted. Empty allows any.
    std::vector<std::string> hashes;
    bool operator==(const Pin&) const = default;
};

/// What the manifest says of a package in place of its own metadata.
struct DeclaredMetadata {
    std::string version; ///< empty to take it from the file's name
    std::vector<pypi::Requirement> requirements;
    std::string requires_python;
    bool wheels = false; ///< whether it speaks for wheels too, and not only for source packages
};

/// What becomes of the pointers that a repository holds for its Git LFS files.
enum class Lfs { refuse, fetch, pointers };

/// How one project is built from source: `[build.NAME]`.
struct BuildSettings {
    bool from_source = false;            ///< take its sdist even where there is a wheel
    bool editable = false;               ///< for a local folder or a git repository
    std::vector<pypi::Requirement> pypi; ///< besides what the package asks for itself
    std::vector<conda::MatchSpec> conda; ///< compilers, CMake and libraries
    std::vector<std::string> locked;     ///< packages to build against exactly as they are locked
    std::vector<std::string> include;    ///< a local folder's files that count although ignored
    std::map<std::string, std::string> variables;
    std::map<std::string, std::string> config_settings;
    std::uint64_t memory_per_job = 0; ///< in bytes; 0 for a job per core
    std::optional<DeclaredMetadata> metadata;
    /// The entries of the two tables that look like secrets and are declared to be none.
    std::set<std::string> public_variables{};
    std::set<std::string> public_config_settings{};
    Lfs lfs = Lfs::refuse;
};

/// The packages that are asked for, each list sorted by normal form.
struct Requests {
    std::vector<pypi::Requirement> pypi;
    std::vector<conda::MatchSpec> conda;
};

/// Where packages are looked for.
struct SourceSettings {
    std::vector<std::string> indexes{"pypi"};
    std::vector<std::string> channels{"conda-forge"};
    std::vector<std::string> find_links;              ///< as written, variables unexpanded
    std::map<std::string, std::string> addresses;     ///< `[sources]`: by name, as written
    std::map<std::string, std::string> package_index; ///< normalised project to index
    /// By conda name, the normalised projects that the package installs.
    std::map<std::string, std::vector<std::string>> conda_names;
    IndexStrategy index_strategy = IndexStrategy::first;

    /// The manifest's addresses that hold a user or password, as written. Every other setting has
    /// them without, and a lock has none, so these are for the fetcher alone.
    std::vector<std::string> credentials;
};

/// Which of the releases that the sources offer may be taken. None of it asks for a package.
struct SolvePolicy {
    std::vector<pypi::Requirement> constraints;
    std::vector<pypi::Requirement> overrides;
    Prerelease prerelease = Prerelease::if_necessary;
    std::optional<Timestamp> exclude_newer;
    /// `exclude-newer` as a span such as `7 days`, or "". In a lock, `exclude_newer` is then the
    /// time that it came to.
    std::string exclude_newer_span;
    std::vector<std::string> exclude_newer_exempt; ///< sources to which the cut-off does not apply
    /// Normalised projects whose sdists are no candidates, or `*` for all. `from_source` goes
    /// first.
    std::vector<std::string> only_binary;

    std::map<std::string, Pin> pypi_pins;  ///< by normalised project
    std::map<std::string, Pin> conda_pins; ///< by conda name

    bool align = true; ///< whether the target shares versions with the others

    std::string torch_backend = "auto";
    std::vector<TorchBuild> torch_builds; ///< the manifest's additions to the built-in table
};

/// What the user has decided where an install would otherwise stop or choose for itself.
struct InstallChoices {
    std::vector<std::string> allow_link_scripts; ///< conda packages whose link scripts run
    std::vector<std::string> skip_link_scripts;  ///< and those that do without
    /// Packages that win a module or a path that another installs too, the strongest first.
    std::vector<std::string> prefer_files_from;
    bool operator==(const InstallChoices&) const = default;
};

/// How the solved packages are installed and run. No solve reads it.
struct EnvironmentSettings {
    std::map<std::string, std::string> variables; ///< set whenever the environment is used
    /// Those of `variables` that look like secrets and are declared to be none.
    std::set<std::string> public_variables{};
    InstallChoices choices;
    Numerics numerics = Numerics::native;
    unsigned threads = 1; ///< under strict numerics, on any number of cores
    bool deterministic =
        true; ///< whether strict numerics turns on torch's deterministic algorithms
};

/// The site's copy of a conda package, which is solved with and never installed.
struct ProvidedPackage {
    std::string name;
    std::string version;
    std::string build{};                  ///< empty unless some package asks for a certain build
    std::vector<std::string> libraries{}; ///< the files to look for; empty for the usual ones
    bool operator==(const ProvidedPackage&) const = default;
};

/// What a target takes from the machine that it runs on; see site.hpp.
struct SiteSoftware {
    std::vector<std::string> modules;      ///< environment modules, in the order of loading
    std::vector<ProvidedPackage> provided; ///< sorted by name
};

/// One target of a manifest, with the shared settings folded in and every value normalised: a
/// machine, and what is asked of it. Everything that a solve depends on is here.
struct TargetSpec {
    std::string name;
    TargetFacts facts; ///< the machine

    /// `3.12`, `3.12.4`, `3.13t` or a range such as `>=3.11,<3.13`; empty to leave it to the solve.
    /// With the system interpreter it is a plain version.
    std::string python;
    Interpreter interpreter = Interpreter::conda;

    Requests requests; ///< all that is solved, the groups' too
    /// The parts of `requests` that are installed only when they are chosen; see groups.hpp.
    std::map<std::string, Requests> groups;
    std::vector<std::string> default_groups; ///< sorted
    bool is_default = false; ///< whether it wins a tie between targets that fit equally well
    SourceSettings sources;
    SolvePolicy policy;
    std::map<std::string, BuildSettings> builds; ///< by normalised project
    EnvironmentSettings environment;
    SiteSoftware site{};

    ManifestFile manifest; ///< where all this is written; no part of a lock

    /// `[build.NAME]`, or the defaults.
    const BuildSettings& build_of(const std::string& project) const {
        static const BuildSettings defaults;
        const auto found = builds.find(project);
        return found == builds.end() ? defaults : found->second;
    }
};

} // namespace lockstep
