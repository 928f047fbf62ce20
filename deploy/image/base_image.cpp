#include "deploy/image/base_image.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "deploy/image/base_files.hpp"
#include "deploy/image/base_index.hpp"
#include "deploy/image/contents.hpp"
#include "deploy/image/defaults.hpp"
#include "deploy/image/image.hpp"
#include "install/store/contents.hpp"
#include "install/store/member_path.hpp"

#include <fcntl.h>
#include <fmt/format.h>

namespace lockstep::deploy {
namespace {

constexpr std::uint64_t largest_base_document = 16'000'000;
constexpr std::size_t most_base_members = 10'000;

/// The files of an OCI layout, or those of an archive, unpacked under numbers.
class BaseArchive {
public:
    BaseArchive(const fs::path& path, const fs::path& scratch) {
        if (fs::is_directory(path)) {
            folder_ = path;
            return;
        }
        std::map<std::string, std::string> links;
        visit_tar_file(path, [&](const TarEntry& entry, TarReader& reader) {
            if (entry.kind == TarEntry::Kind::file) {
                unpack(entry.name, reader, scratch);
            } else if (!entry.link_target.empty()) { // Docker links a layer that repeats
                const bool relative = entry.kind == TarEntry::Kind::symlink;
                links[entry.name] =
                    (fs::path(relative ? folder_of(entry.name) : "") / entry.link_target)
                        .lexically_normal();
            }
            if (files_.size() + links.size() > most_base_members) {
                throw Error(ErrorCode::invalid_input, "it has too many files for an image archive");
            }
        });
        for (const auto& [name, target] : links) {
            if (const auto file = find(target)) {
                files_.emplace(name, *file);
            }
        }
    }

    std::optional<fs::path> find(const std::string& name) const {
        if (!folder_.empty()) {
            return fs::is_regular_file(folder_ / name) ? std::optional(folder_ / name)
                                                       : std::nullopt;
        }
        const auto found = files_.find(name);
        return found == files_.end() ? std::nullopt : std::optional(found->second);
    }

    std::optional<std::string> document(const std::string& name) const {
        const auto file = find(name);
        if (file && fs::file_size(*file) > largest_base_document) {
            throw Error(ErrorCode::limit_exceeded, fmt::format("`{}` is too large", name));
        }
        return file ? std::optional(read_file(*file)) : std::nullopt;
    }

private:
    void unpack(const std::string& name, TarReader& reader, const fs::path& scratch) {
        const fs::path& path =
            files_.try_emplace(name, scratch / fmt::format("base-{}", files_.size())).first->second;
        File file(path, O_WRONLY | O_CREAT | O_TRUNC);
        copy_bytes(reader, [&file](std::string_view piece) { file.write(piece); });
        file.close();
    }

    fs::path folder_;
    std::map<std::string, fs::path> files_;
};

std::string layer_type_of(const fs::path& file) {
    const std::string start = read_part(File::open_to_read(file), 0, 4);
    return plain_layer_type + std::string(start.starts_with("\x1f\x8b") ? "+gzip"
                                          : start == "\x28\xb5\x2f\xfd" ? "+zstd"
                                                                        : "");
}

BaseImage base_from_archive(const BaseArchive& archive, const std::string& architecture) {
    IndexedImage indexed = find_indexed_image(
        [&archive](const std::string& name) { return archive.document(name); }, architecture);
    BaseImage base{.config = std::move(indexed.config)};
    for (const IndexedLayer& listed : indexed.layers) {
        const auto file = archive.find(listed.path);
        if (!file) {
            throw Error(ErrorCode::invalid_input, fmt::format("it lacks `{}`", listed.path));
        }
        const BaseLayer layer{*file, Sha256::of_file(*file), listed.diff_id, layer_type_of(*file)};
        if (layer.sha256 != listed.sha256.value_or(layer.sha256) ||
            (layer.media_type == plain_layer_type && layer.sha256 != layer.diff_id)) {
            throw Error(ErrorCode::hash_mismatch, fmt::format("`{}` is damaged", listed.path));
        }
        base.layers.push_back(layer);
    }
    return base;
}

BaseImage base_from_root(const fs::path& root, const std::string& architecture,
                         const fs::path& scratch) {
    const fs::path file = scratch / "base-root";
    archive_root_folder(root, file);
    const Sha256 sha256 = Sha256::of_file(file);
    return {.config = Json::Object{{"architecture", architecture}, {"os", "linux"}},
            .layers = {{file, sha256, sha256, plain_layer_type}}};
}

void check_base_glibc(const BaseSurvey& survey, const TargetSpec& spec, Reporter& reporter) {
    const std::string architecture = oci_architecture(spec.facts.platform);
    std::string problem = "it has no glibc, which wheels and conda packages need";
    for (const auto& [found, version] : survey.libcs()) {
        if (found != architecture) {
            problem = fmt::format("its glibc is for `{}`, and the target needs `{}`", found,
                                  architecture);
        } else if (!version) {
            reporter.warning("the version of the base image's glibc cannot be told",
                             fmt::format("target `{}` needs {} or newer", spec.name,
                                         spec.facts.glibc.value_or(Level{}).str()));
            return;
        } else if (version < spec.facts.glibc) {
            problem = fmt::format("it has glibc {}, and target `{}` needs {}", version->str(),
                                  spec.name, spec.facts.glibc.value_or(Level{}).str());
        } else {
            return;
        }
    }
    throw Error(ErrorCode::unsupported, problem);
}

std::vector<TarEntry> way_to_prefix(const BaseSurvey& survey, const fs::path& prefix) {
    const auto taken = [](const std::string& problem) {
        return Error(ErrorCode::conflict, problem, {}, "name another path with `--prefix`");
    };
    std::vector<TarEntry> way;
    fs::path path;
    for (const fs::path& name : prefix.relative_path()) {
        path /= name;
        const TarEntry* entry = survey.find(path);
        if (entry != nullptr && entry->kind != TarEntry::Kind::folder) {
            throw taken(fmt::format("`/{}` is no plain folder in it", path.string()));
        }
        way.push_back(image_folder(path, entry != nullptr ? entry->mode : 0755));
    }
    if (const std::string file = survey.occupant(); !file.empty()) {
        throw taken(fmt::format("it already has `/{}` in the prefix", file));
    }
    way.back().mode = 0755;
    return way;
}

BaseImage open_base(const fs::path& path, const std::string& architecture,
                    const fs::path& scratch) {
    if (!fs::is_directory(path) && image_format_of(path) == ImageFormat::sif) {
        throw Error(ErrorCode::unsupported, "it is a SIF file", {},
                    fmt::format("unpack it, then use `--base base`:\n"
                                "apptainer build --fix-perms --sandbox base {}",
                                shell_quote(path.string())));
    }
    const bool is_root = fs::is_directory(path / "usr") || fs::is_directory(path / "etc");
    return is_root ? base_from_root(path, architecture, scratch)
                   : base_from_archive(BaseArchive(path, scratch), architecture);
}

} // namespace

BaseImage read_base_image(const fs::path& path, const TreeRequest& request, const fs::path& scratch,
                          Reporter& reporter) try {
    const TargetSpec& spec = request.target.spec;
    BaseImage base = open_base(path, oci_architecture(spec.facts.platform), scratch);
    BaseSurvey survey(request.prefix.relative_path());
    for (const BaseLayer& layer : base.layers) {
        survey.add_layer(layer.file);
    }
    check_base_glibc(survey, spec, reporter);
    base.way_to_prefix = way_to_prefix(survey, request.prefix);
    base.has_shell = survey.has_shell();
    return base;
} catch (const Error& error) {
    if (error.code() == ErrorCode::no_space) {
        throw;
    }
    throw error.within(fmt::format("cannot use `{}` as the base image", path.string()))
        .with_hint(error.hint().empty() ? base_image_hint(request.target.spec) : error.hint());
}

std::string base_image_hint(const TargetSpec& spec) {
    const std::string known = suitable_base(spec);
    return fmt::format(
        "fetch a base with one of these, then add `--base base.tar` or `--base base`:\n"
        "skopeo copy --override-arch {0} docker://{1} oci-archive:base.tar\n"
        "apptainer build --arch {0} --fix-perms --sandbox base docker://{1}",
        oci_architecture(spec.facts.platform), known.empty() ? "IMAGE" : known);
}

} // namespace lockstep::deploy
