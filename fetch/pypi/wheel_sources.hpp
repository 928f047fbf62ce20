#pragma once

#include "fetch/config/addresses.hpp"
#include "fetch/files/download.hpp"
#include "fetch/files/once_map.hpp"
#include "fetch/pypi/pages.hpp"
#include "packages/sources.hpp"

namespace lockstep::fetch {

/// What all kinds of wheel index share: answers are worked out once, in the background if asked.
class WheelSource : public WheelIndex {
public:
    /// `address` is without credentials.
    WheelSource(Services& services, Address address)
        : services_(services), address_(std::move(address)) {}

    void prefetch_files(const std::string& project) final;
    std::span<const pypi::IndexFile> files(const std::string& project) final;
    void prefetch_fitting_files(const std::string& project, const Tags& tags) final;
    std::span<const pypi::IndexFile> fitting_files(const std::string& project,
                                                   const Tags& tags) final;
    bool has_cheap_metadata(const pypi::IndexFile& wheel) final;
    void prefetch_metadata(const pypi::IndexFile& wheel) final;
    const pypi::Metadata& metadata(const pypi::IndexFile& wheel) final;
    void prefetch_identity(const pypi::IndexFile& file) final;
    FileIdentity identity(const pypi::IndexFile& file) final;

    virtual void deliver(Download& download);
    bool is_local() const { return address_.url.is_file(); }
    /// A file's present URL; empty if the source does not list it.
    Url url_of(const std::string& project, const std::string& filename);

protected:
    Services& services() const { return services_; }
    const Address& address() const { return address_; }
    /// The page or the folder at a local address. Throws Error if there is none.
    FileList read_local_source() const;
    /// Moves the links that point into a mirrored source's own address.
    FileList follow_mirror(FileList files) const;

    /// A project's files, under its normalised name.
    virtual FileList list(const std::string& project, MaxAge max_age) = 0;
    /// As `fitting_files`; nothing if that would save no work.
    virtual std::optional<FileList> list_fitting(const std::string& /*project*/,
                                                 const pypi::TagPriority& /*tags*/) {
        return std::nullopt;
    }
    /// Gets a project's page, as far as it can be without knowing which files are wanted.
    virtual void load(const std::string& project) { files(project); }
    /// Whether `list` may have to wait for a reply.
    virtual bool may_wait(const std::string& /*project*/) { return true; }
    virtual std::string read_metadata(const pypi::IndexFile& wheel);
    virtual FileIdentity read_identity(const pypi::IndexFile& file);
    /// Where the source is, for a message.
    virtual std::string description() const { return "`" + address_.url.shown() + "`"; }

private:
    /// Cached answers are quickest on one thread for each core, and requests on many more.
    WorkerPool& pool(bool waits) const { return waits ? services_.waiters : services_.parsers; }
    const FileList& file_list(const std::string& project, MaxAge max_age);
    /// Whether the source, asked afresh, has moved or dropped the file. False if it cannot say.
    bool is_listed_otherwise(const std::string& project, const pypi::IndexFile& file);

    Services& services_;
    Address address_;
    OnceMap<FileList> lists_;
    OnceMap<std::optional<FileList>> fitting_;
    OnceMap<pypi::Metadata> metadata_;
    OnceMap<FileIdentity> identities_;
};

/// The files in `all` that are releases of `project`.
FileList select_project(const FileList& all, const std::string& project);

std::unique_ptr<WheelSource> open_simple_index(Services& services, Address address);
/// A page, a folder or an SDK's tarball.
std::unique_ptr<WheelSource> open_find_links(Services& services, Address address);
/// `lister` is the index that is asked for the file if it is not at `address`, or null.
std::unique_ptr<WheelSource> open_direct_url(Services& services, const Address& address,
                                             std::optional<Sha256> sha256, WheelSource* lister);

} // namespace lockstep::fetch
