// packages/: the languages and records of the two ecosystems, as values. Nothing here does I/O.
//
//   pypi/    name, Version and SpecifierSet (PEP 440), Marker and Requirement (PEP 508), WheelName
//            with TagPriority, Metadata, and the IndexFiles of a project's page.
//   conda/   Version, VersionSpec and MatchSpec (CEPs 29 and 33), a spec's Condition, a build's
//            Record, and ProjectNames, which tells the Python project that a conda package
//            installs.
//   sources.hpp        the interfaces through which a solve asks for those records. fetch/
//                      implements them over the network, and the tests in memory.
//   builtin_table.hpp  the indexes and channels that lockstep knows by name.
//
// A one-line language is read with a Scanner (base/scanner.hpp), which words its errors. `parse`
// throws Error, `try_parse` gives nothing instead, and `str` gives a normal form that parses back.
#pragma once

#include "packages/conda/record.hpp"
#include "packages/pypi/metadata.hpp"
#include "packages/pypi/project_page.hpp"

#include <memory>
#include <span>

namespace lockstep {

namespace pypi {
class TagPriority;
}

// What the resolver may ask of the outside world. Every method is safe to call from any thread.
// A `prefetch` returns at once and never fails; the matching question waits for the answer, or
// throws the Error that it met. Answers are remembered and live as long as the Sources.

/// A simple index, a find-links page or folder, or one direct URL.
class WheelIndex {
public:
    virtual ~WheelIndex() = default;

    virtual void prefetch_files(const std::string& project) = 0;
    /// The files of a project, given its normalised name. Empty if the source lacks it.
    virtual std::span<const pypi::IndexFile> files(const std::string& project) = 0;

    using Tags = std::shared_ptr<const pypi::TagPriority>;
    virtual void prefetch_fitting_files(const std::string& project, const Tags& /*tags*/) {
        prefetch_files(project);
    }
    /// The same, but it may leave out wheels with other tags, which are most of a large page. It is
    /// empty, or without any upload time, only if `files` is.
    virtual std::span<const pypi::IndexFile> fitting_files(const std::string& project,
                                                           const Tags& /*tags*/) {
        return files(project);
    }

    /// Whether `metadata` can be expected to answer without a large download.
    virtual bool has_cheap_metadata(const pypi::IndexFile& wheel) = 0;
    virtual void prefetch_metadata(const pypi::IndexFile& wheel) = 0;
    /// The metadata of this very file. The code `invalid_source` means that the wheel itself is
    /// faulty, and never that it could not be fetched.
    virtual const pypi::Metadata& metadata(const pypi::IndexFile& wheel) = 0;

    virtual void prefetch_identity(const pypi::IndexFile& file) = 0;
    /// Asks the server for a size, and downloads the file for a hash, where the index gives none.
    virtual FileIdentity identity(const pypi::IndexFile& file) = 0;
};

class CondaChannel {
public:
    virtual ~CondaChannel() = default;

    /// Starts on a subdir's index, and on the part of it for `name` unless that is empty.
    virtual void prefetch_records(const std::string& subdir, const std::string& name) = 0;
    /// A package's builds in one subdir, sorted by file name. A build that comes in both formats
    /// appears once, as `.conda`. A subdir that the channel lacks is empty, except `noarch`.
    virtual std::span<const conda::Record> records(const std::string& subdir,
                                                   const std::string& name) = 0;
    /// The same, with any builds that the channel's shards lack and its whole repodata lists. This
    /// may take a large download.
    virtual std::span<const conda::Record> records_in_full(const std::string& subdir,
                                                           const std::string& name) {
        return records(subdir, name);
    }
    /// Whether the channel says that it has withdrawn this file. This may take a large download.
    virtual bool has_removed(const std::string& /*subdir*/, const std::string& /*name*/,
                             const std::string& /*filename*/) {
        return false;
    }
    /// Every package name in a subdir, sorted.
    virtual std::vector<std::string> names(const std::string& subdir) = 0;
    /// Downloads the file where repodata gives no hash or size.
    virtual FileIdentity identity(const conda::Record& record) = 0;
};

/// The source name of a find-links location is this prefix and the location as written.
inline constexpr std::string_view find_links_prefix = "find-links:";
/// The source name of a direct URL that lies under no source's address.
inline constexpr std::string_view direct_source = "url";

/// Finds sources by the names that a lock uses. Throws Error for a name that has no address.
class Sources {
public:
    virtual ~Sources() = default;

    /// `source` is the name of an index, a URL, or the source name of a find-links location.
    virtual WheelIndex& index(const std::string& source) = 0;
    /// `source` is the name of a channel, or a URL.
    virtual CondaChannel& channel(const std::string& source) = 0;

    /// An index that offers the one file at `url`, under any project name.
    virtual WheelIndex& direct(const std::string& url) = 0;
    /// The source under whose built-in or manifest address `url` lies, else `direct_source`.
    /// Mirrors and configuration never change the answer.
    virtual std::string source_of(const std::string& url) = 0;
};

} // namespace lockstep
