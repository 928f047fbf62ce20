#include "project/share/export_addresses.hpp"

#include "base/lists.hpp"
#include "base/os/workers.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "fetch/config/addresses.hpp"
#include "lockfiles/lock/secrets.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <set>

namespace lockstep {
namespace {

using fetch::SourceKind;
using interop::ExportedPackage;
using interop::ExportPlace;

constexpr const char* mirror_addresses_hint =
    "pass `--mirror-addresses` to write the addresses that this machine uses";

/// The login variables of a mirrored source are meant for its mirror, and go to no other host.
Session without_mirrors(const Session& session) {
    Session own(session.variables, session.reporter);
    own.offline = session.offline;
    own.refresh = session.refresh;
    own.no_config = true;
    std::erase_if(own.variables, [](const auto& entry) {
        const std::string& name = entry.first;
        return name == "LOCKSTEP_MIRRORS" ||
               (name.starts_with("LOCKSTEP_") &&
                (name.ends_with("_USERNAME") || name.ends_with("_PASSWORD") ||
                 name.ends_with("_TOKEN")));
    });
    return own;
}

/// The sources as one session places them.
struct SourceView {
    const Session& session;
    FetchSettings settings = session.fetch_settings();
    fetch::MachineAddresses machine{settings};
};

SourceKind source_kind_of(const LockedPackage& package) {
    if (package.is_conda()) {
        return SourceKind::channel;
    }
    return package.source.str().starts_with(find_links_prefix) ? SourceKind::find_links
                                                               : SourceKind::index;
}

/// `git+URL@REF` without `git+` and the revision.
Url repository_written(std::string_view url) {
    return Url(split_revision(without_git_prefix(url)).first);
}

bool is_remote_url(const Url& written) {
    return !written.scheme().empty() && !written.is_file();
}

/// PyPI redirects this form to the file's permanent address, which holds a hash that locks lack.
Url predictable_pypi_url(const Url& index, const LockedPackage& package) {
    const std::string& file = package.file()->name;
    const auto parts = split(file, '-');
    const bool is_wheel = package.kind() == PackageKind::wheel && parts.size() >= 5;
    return index.resolve(
        fmt::format("/packages/{}/{}/{}/{}", is_wheel ? parts[parts.size() - 3] : "source",
                    package.name.str().front(), package.name, percent_encode(file)));
}

/// Finds the addresses of one target.
class AddressFinder {
public:
    AddressFinder(const LockedTarget& section, const ExportRequest& request, SourceView& here,
                  SourceView& own)
        : section_(section), request_(request), variables_(here.session.variables),
          reporter_(here.session.reporter), here_(here.machine, section.spec.sources.addresses,
                                                  request.project_dir, section.spec.manifest),
          own_(own.machine, section.spec.sources.addresses, request.project_dir,
               section.spec.manifest),
          sources_here_(here.session.sources(section.spec, request.project_dir)),
          own_sources_(own.session.sources(section.spec, request.project_dir)) {}

    interop::ExportedTarget find() {
        interop::ExportedTarget target{
            .section = &section_, .pypi_is_default = is_known_by_name("pypi", SourceKind::index)};
        target.packages.resize(section_.packages.size());
        constexpr std::size_t pages_at_once = 16;
        parallel_for(
            target.packages.size(),
            [&](std::size_t i) { target.packages[i] = exported(section_.packages[i]); },
            pages_at_once);
        if (request_.format == ExportFormat::conda_lock ||
            request_.format == ExportFormat::environment) {
            target.channels = channels();
        }
        return target;
    }

private:
    const fetch::Addresses& wanted() const { return request_.mirror_addresses ? here_ : own_; }

    bool is_known_by_name(const std::string& source, SourceKind kind) const {
        if (own_.written_location(source, kind) || fetch::builtin_source(source, kind)) {
            return false;
        }
        try {
            return !request_.mirror_addresses || !here_.locate(source, kind).is_mirrored;
        } catch (const Error&) {
            return true; // only this build of lockstep lacks its address
        }
    }

    std::vector<std::pair<std::string, std::string>> channels() const {
        std::vector<std::pair<std::string, std::string>> found;
        for (const std::string& name : interop::channels_of(section_)) {
            found.emplace_back(name, is_known_by_name(name, SourceKind::channel)
                                         ? name
                                         : source_place(name, SourceKind::channel).url);
        }
        return found;
    }

    ExportedPackage exported(const LockedPackage& package) {
        const ExportFormat format = request_.format;
        const bool is_conda = package.is_conda();
        const bool wants_file =
            format == ExportFormat::conda_lock ||
            format == (is_conda ? ExportFormat::conda_explicit : ExportFormat::pylock);
        ExportedPackage result{.locked = &package};
        if (is_conda ? !wants_file : format == ExportFormat::conda_explicit) {
            return result;
        }
        try {
            if (package.url) {
                result.file = direct_place(package);
            } else if (is_conda) {
                const Url channel(source_place(package.source, SourceKind::channel).url);
                result.file.url =
                    (channel / package.conda()->subdir / percent_encode(package.file()->name, "+!"))
                        .reveal();
            } else {
                add_listed(result, wants_file);
            }
        } catch (const Error& error) {
            throw error.within(
                fmt::format("cannot find the address of `{}`", printable(package.name)));
        }
        return result;
    }

    void add_listed(ExportedPackage& result, bool wants_file) {
        const LockedPackage& package = *result.locked;
        const SourceKind kind = source_kind_of(package);
        if (!wants_file && package.source == "pypi" && is_known_by_name("pypi", kind)) {
            return;
        }
        const Url written = own_.written_location(package.source, kind).value_or(Url());
        if (!wants_file && kind == SourceKind::find_links && written.reveal().starts_with("${") &&
            !request_.mirror_addresses) {
            result.page.url = written.reveal(); // pip expands it on the machine that installs
            return;
        }
        result.page = source_place(package.source, kind);
        if (kind == SourceKind::index) {
            result.index = result.page.url;
            result.page = project_page(Url(result.index), package.name);
        } else if (wanted().locate(package.source, kind).is_tarball()) {
            throw Error(ErrorCode::unsupported, "it lies inside a tarball, which pip cannot read",
                        {},
                        "unpack the tarball and name its folder in `find-links`, or export the "
                        "addresses of a `lockstep mirror` with `--mirror-addresses`");
        }
        if (wants_file) {
            result.file = listed_file(package, kind, written);
        }
    }

    /// pip lists a local folder and ignores its page.
    static ExportPlace project_page(const Url& index, const std::string& project) {
        const Url folder = index / (project + "/");
        if (index.is_file() && path_exists(folder.file_path() / "index.html")) {
            return {folder.reveal() + "index.html"};
        }
        return {(!index.is_file() || path_exists(folder.file_path()) ? folder : index).reveal()};
    }

    ExportPlace source_place(const std::string& source, SourceKind kind) const {
        const Url written = own_.written_location(source, kind).value_or(Url());
        if (!request_.mirror_addresses && is_remote_url(written)) {
            return {escaped(written.without_access().reveal())};
        }
        try {
            const fetch::Address address = wanted().locate(source, kind);
            return place_of(address.url, address.is_mirrored ? Url() : written);
        } catch (const Error& error) {
            if (!request_.mirror_addresses && error.code() == ErrorCode::unsupported) {
                throw error.with_hint(mirror_addresses_hint);
            }
            throw;
        }
    }

    ExportPlace direct_place(const LockedPackage& package) const {
        const Url location = Url(package.url.value_or("")).without_fragment();
        const bool is_git = package.kind() == PackageKind::git;
        const Url written = is_git ? repository_written(location.reveal()) : location;
        if (request_.mirror_addresses && !is_git && package.kind() != PackageKind::path) {
            if (const auto address = here_.locate_file(written); address.is_mirrored) {
                return place_of(mirrored_link(package, written).value_or(address.url), {});
            }
        }
        if (is_remote_url(written)) {
            return {escaped(written.without_access().reveal())};
        }
        return place_of(fetch::url_of_location(expand_address(written.reveal(), variables_),
                                               request_.project_dir, variables_),
                        written);
    }

    /// The mirror of an index need not have a file at the index's own path.
    std::optional<Url> mirrored_link(const LockedPackage& package, const Url& location) const {
        const std::string index = here_.index_holding(location);
        if (index.empty() || !here_.locate(index, SourceKind::index).is_mirrored) {
            return std::nullopt;
        }
        for (const pypi::IndexFile& file : sources_here_.index(index).files(package.name)) {
            if (file.filename == package.file()->name && may_be_locked_file(file, package)) {
                return file.url;
            }
        }
        return std::nullopt;
    }

    ExportPlace listed_file(const LockedPackage& package, SourceKind kind, const Url& written) {
        const bool is_mirrored = here_.locate(package.source, kind).is_mirrored;
        if (request_.mirror_addresses || !is_mirrored) {
            return place_of(link_in(sources_here_, package), is_mirrored ? Url() : written);
        }
        const Url home = own_.locate(package.source, kind).url;
        if (written.empty() && package.source == "pypi") {
            note_once("`pypi` is mirrored here, so its files get the addresses that PyPI "
                      "redirects; `--mirror-addresses` writes the mirror's");
            return {predictable_pypi_url(home, package).reveal()};
        }
        // PyTorch keeps the builds of a variant in that variant's folder.
        if (written.empty() && package.source.str().starts_with("pytorch-") &&
            package.version.str().ends_with("+" + home.filename())) {
            return {(home / percent_encode(package.file()->name)).reveal()};
        }
        const Url shown(package.source.str());
        note_once(fmt::format("asking `{}` itself for its addresses, not its mirror", shown));
        try {
            return place_of(link_in(own_sources_, package), written);
        } catch (const Error& error) {
            throw error.within(fmt::format("only `{}` itself knows its address of the file", shown))
                .with_hint(mirror_addresses_hint);
        }
    }

    /// An index need not give the hash.
    static bool may_be_locked_file(const pypi::IndexFile& file, const LockedPackage& package) {
        return !file.sha256 || file.sha256 == package.file()->sha256;
    }

    static Url link_in(PackageSources& sources, const LockedPackage& package) {
        const std::string& name = package.file()->name;
        const std::string relock =
            "run `lockstep lock --upgrade-package " + package.name.str() + "`";
        const auto& files = sources.index(package.source).files(package.name);
        const auto* file =
            first_where(files, [&](const auto& one) { return one.filename == name; });
        if (file == nullptr) {
            throw Error(
                ErrorCode::not_found,
                fmt::format("`{}` does not list `{}`", Url(package.source.str()), printable(name)),
                {}, relock);
        }
        if (!may_be_locked_file(*file, package)) {
            throw Error(ErrorCode::hash_mismatch,
                        fmt::format("`{}` has changed since it was locked", name), {},
                        "if you trust the change, " + relock);
        }
        return file->url;
    }

    /// `written` is what the manifest says of the place, or of the source that `url` lies in.
    ExportPlace place_of(const Url& url, const Url& written) const {
        if (!url.is_file()) {
            return {escaped(without_secret_parts(url, written))};
        }
        ExportPlace place{file_url(url.file_path())};
        const std::string path = written.reveal().substr(written.is_file() ? 5 : 0);
        if (!path.empty() && !is_url(path) && path.find_first_of("/~$") != 0) {
            const std::string relative =
                (url.file_path() / "").parent_path().lexically_relative(request_.folder).string();
            const bool has_dot = relative == "." || relative == ".." || relative.starts_with("../");
            place.path = has_dot ? relative : "./" + relative;
        }
        return place;
    }

    /// A query may be a signature, and a variable inside a written URL a key.
    std::string without_secret_parts(const Url& address, const Url& written) const {
        std::string url = address.without_access().reveal();
        if (const auto query = url.find('?');
            query != std::string::npos && !written.reveal().ends_with(url.substr(query))) {
            url.erase(query);
            reporter_.warning(fmt::format("left the query out of addresses on {}, since it may be "
                                          "a secret",
                                          Url(url).host()),
                              "if the server needs it, export the addresses of a `lockstep "
                              "mirror` with `--mirror-addresses`");
        }
        const std::string bare = written.scheme().empty() ? "" : written.without_access().reveal();
        for (const std::string& name : interop::variables_named(bare)) {
            if (const std::string value = variable(variables_, name); !value.empty()) {
                url = replace_all(url, value, "${" + name + "}");
            }
        }
        return with_names_for_values(url, secret_variables(variables_));
    }

    /// Leaves nothing that would end a line or a word in any of the formats.
    static std::string escaped(std::string_view url) {
        return percent_encode(url, "%:/?[]@!$&()*+,;={}");
    }

    void note_once(const std::string& message) {
        const std::lock_guard lock(mutex_);
        if (noted_.insert(message).second) {
            reporter_.note(message);
        }
    }

    const LockedTarget& section_;
    const ExportRequest& request_;
    const Variables& variables_;
    Reporter& reporter_;
    fetch::Addresses here_;
    fetch::Addresses own_;
    PackageSources& sources_here_;
    PackageSources& own_sources_;
    std::mutex mutex_;
    std::set<std::string> noted_;
};

/// conda refuses a name with a slash, a space, `:` or `#`.
std::string conda_environment_name(const fs::path& project_dir) {
    std::string name = project_dir.filename().string();
    std::replace_if(
        name.begin(), name.end(),
        [](char c) { return !is_alphanumeric(c) && c != '_' && c != '.'; }, '-');
    return name.empty() || name == "base" || name == "root" ? "lockstep" : name;
}

} // namespace

interop::Export export_sections(const ExportRequest& request, const Session& session) {
    const Session unmirrored = without_mirrors(session);
    SourceView here{session};
    SourceView own{unmirrored};
    std::vector<interop::ExportedTarget> targets;
    targets.reserve(request.sections.size());
    for (const LockedTarget& section : request.sections) {
        const bool has_variables = request.format == ExportFormat::environment;
        reject_secrets_in_lock(section, "an export",
                               has_variables ? Copied::everything : Copied::addresses);
        targets.push_back(AddressFinder(section, request, here, own).find());
    }
    const interop::ExportOptions options{
        .name = conda_environment_name(request.project_dir),
        .lock_path =
            (request.project_dir / "lockstep.lock").lexically_relative(request.folder).string(),
        .hashes = request.hashes};
    switch (request.format) {
    case ExportFormat::pylock:
        return interop::write_pylock(targets.at(0));
    case ExportFormat::requirements:
        return interop::write_requirements(targets.at(0), options);
    case ExportFormat::conda_explicit:
        return interop::write_explicit_list(targets.at(0));
    case ExportFormat::environment:
        return interop::write_environment(targets.at(0), options);
    case ExportFormat::conda_lock:
        break;
    }
    return interop::write_conda_lock(targets, options);
}

} // namespace lockstep
