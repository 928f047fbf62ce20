#include "deploy/image/oci.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "deploy/image/base_index.hpp"
#include "deploy/image/gzip_writer.hpp"
#include "install/store/member_path.hpp"

#include <algorithm>
#include <fcntl.h>
#include <fmt/format.h>
#include <set>
#include <unistd.h>

namespace lockstep::deploy {
namespace {

using LayerMembers = std::vector<ImageMember>;

constexpr std::uint64_t own_layer_size = 10'000'000;
/// Docker stops at 125 layers, and users build on top of an image.
constexpr std::size_t most_image_layers = 100;
constexpr const char* oci_manifest_type = "application/vnd.oci.image.manifest.v1+json";
constexpr const char* oci_time = "1980-01-02T00:00:00Z";

Json blob_descriptor(const FileIdentity& blob, const std::string& media_type) {
    return Json::Object{
        {"mediaType", media_type}, {"digest", "sha256:" + blob.sha256.hex()}, {"size", blob.size}};
}

/// A tar file whose blobs are named after they are written, so that none needs a second copy.
class BlobArchive {
public:
    explicit BlobArchive(const fs::path& path) : file_(path, O_WRONLY | O_CREAT | O_EXCL) {
        append(tar_header(image_folder("blobs")) + tar_header(image_folder("blobs/sha256")));
    }

    void add_file(const std::string& name, const std::string& text) {
        append(file_header(name, text.size()) + text + tar_padding(text.size()));
    }

    /// A blob that is there already is written over by whatever comes next.
    FileIdentity add_blob(const ByteProducer& produce) {
        const std::uint64_t start = position_;
        position_ += tar_block;
        const FileIdentity blob =
            identify(produce, [this](std::string_view bytes) { append(bytes); });
        if (!blobs_.insert(blob.sha256).second) {
            position_ = start;
            return blob;
        }
        const std::string header = file_header(blob_path_of(blob.sha256), blob.size);
        if (header.size() != tar_block) {
            throw Error(ErrorCode::limit_exceeded,
                        fmt::format("a layer of {} is too large", format_size(blob.size)),
                        {"the limit is 8 GiB"}, "make a squashfs image instead");
        }
        file_.write_at(start, header);
        append(tar_padding(blob.size));
        return blob;
    }

    FileIdentity add_json(const Json& document) {
        return add_blob([&](const auto& sink) { sink(document.dump(Json::Layout::compact)); });
    }

    void finish() {
        append(std::string(2 * tar_block, '\0'));
        if (::ftruncate(file_.descriptor(), static_cast<off_t>(position_)) != 0) {
            throw file_failure("write", file_.path());
        }
        file_.close();
    }

private:
    static std::string file_header(const std::string& name, std::uint64_t size) {
        return tar_header({.name = name, .size = size, .mode = 0644, .modified = fixed_time});
    }

    void append(std::string_view bytes) {
        file_.write_at(position_, bytes);
        position_ += bytes.size();
    }

    File file_;
    std::uint64_t position_ = 0;
    std::set<Sha256> blobs_;
};

/// A layer for each large package, largest first, because Docker fetches again whatever lies above
/// a changed layer. Then one for the other packages, and last one for the environment's own files.
std::vector<LayerMembers> split_into_layers(const LayerMembers& members, std::size_t most) {
    std::map<const LockedPackage*, std::uint64_t> sizes;
    for (const ImageMember& member : members) {
        if (name_of(member.file->path).starts_with(".wh.")) {
            throw Error(ErrorCode::unsupported,
                        fmt::format("a container image cannot hold `{}`", member.file->path),
                        {"there a name that starts with `.wh.` deletes a file"},
                        "make a squashfs image instead");
        }
        sizes[member.owner] += member.size;
    }
    std::vector<const LockedPackage*> large;
    for (const auto& [package, size] : sizes) {
        if (package != nullptr && size >= own_layer_size) {
            large.push_back(package);
        }
    }
    std::ranges::sort(large, [&sizes](const LockedPackage* a, const LockedPackage* b) {
        return std::tuple(sizes.at(b), a->name, a->kind()) <
               std::tuple(sizes.at(a), b->name, b->kind());
    });
    large.resize(std::min(large.size(), most - 2));
    std::vector<LayerMembers> layers(large.size() + 2);
    for (const ImageMember& member : members) {
        const auto place = std::ranges::find(large, member.owner) - large.begin();
        layers[static_cast<std::size_t>(place) + (member.owner == nullptr ? 1 : 0)].push_back(
            member);
    }
    std::erase_if(layers, [](const LayerMembers& layer) { return layer.empty(); });
    return layers;
}

std::vector<std::string> owners_of(const LayerMembers& members) {
    std::set<std::string> names;
    for (const ImageMember& member : members) {
        if (member.owner != nullptr) {
            names.insert(member.owner->name);
        }
    }
    return {names.begin(), names.end()};
}

Json without_members(const Json& object, const std::set<std::string_view>& names) {
    Json::Object kept = object.is_null() ? Json::Object() : object.as_object();
    std::erase_if(kept, [&names](const auto& member) { return names.contains(member.first); });
    return kept;
}

/// The name as containerd and Docker spell it in full.
std::string qualified_image_name(const std::string& tag) {
    const std::size_t slash = tag.find('/');
    if (slash == std::string::npos) {
        return "docker.io/library/" + tag;
    }
    const bool has_host = tag.find_first_of(".:") < slash || tag.starts_with("localhost/");
    return has_host ? tag : "docker.io/" + tag;
}

class OciWriter {
public:
    OciWriter(const OciImage& image, const fs::path& out, Reporter& reporter)
        : image_(image), archive_(out), reporter_(reporter) {}

    std::vector<ImageLayer> write() {
        const std::size_t used = std::min(image_.base.layers.size(), most_image_layers - 2);
        const std::vector<LayerMembers> layers =
            split_into_layers(image_.contents.members(), most_image_layers - used);
        for (const BaseLayer& layer : image_.base.layers) {
            copy_base_layer(layer);
        }
        const Progress progress(reporter_, "archiving", total_size(image_.contents.members()),
                                Reporter::Unit::bytes);
        for (const LayerMembers& members : layers) {
            add_layer(members, &members == &layers.back());
        }
        add_documents();
        archive_.finish();
        return std::move(added_);
    }

private:
    void list_layer(const FileIdentity& blob, const std::string& media_type,
                    const Sha256& diff_id) {
        descriptors_.push_back(blob_descriptor(blob, media_type));
        paths_.push_back(blob_path_of(blob.sha256));
        diff_ids_.push_back("sha256:" + diff_id.hex());
    }

    void copy_base_layer(const BaseLayer& layer) {
        const FileIdentity blob = archive_.add_blob([&layer](const ByteSink& sink) {
            read_in_pieces(File::open_to_read(layer.file), sink);
        });
        if (blob.sha256 != layer.sha256) {
            throw Error(ErrorCode::io, "the base image changed while it was being read");
        }
        list_layer(blob, layer.media_type, layer.diff_id);
    }

    void archive_layer(const LayerMembers& members, bool is_last, TarWriter tar) const {
        for (const TarEntry& folder : image_.base.way_to_prefix) {
            tar.add(folder);
        }
        archive_members(members, image_.base.way_to_prefix.back().name + '/', tar, reporter_);
        if (is_last) {
            const std::string_view folder = folder_of(apptainer_hook_path);
            tar.add(image_folder(std::string(folder_of(folder))));
            tar.add(image_folder(std::string(folder)));
            const std::string hook = image_.startup.apptainer_hook();
            tar.add({.name = apptainer_hook_path,
                     .size = hook.size(),
                     .mode = 0755,
                     .modified = fixed_time});
            tar.write(hook);
        }
        tar.finish();
    }

    void add_layer(const LayerMembers& members, bool is_last) {
        const ByteProducer produce_tar = [&](const ByteSink& sink) {
            archive_layer(members, is_last, TarWriter(sink));
        };
        std::optional<Sha256> plain;
        const ByteProducer produce_gzip = [&](const ByteSink& sink) {
            GzipWriter gzip(sink);
            plain = identify(produce_tar, [&gzip](auto bytes) { gzip.write(bytes); }).sha256;
            gzip.finish();
        };
        const FileIdentity blob = archive_.add_blob(image_.compressed ? produce_gzip : produce_tar);
        list_layer(blob, plain_layer_type + std::string(image_.compressed ? "+gzip" : ""),
                   plain.value_or(blob.sha256));
        added_.push_back({blob.sha256, blob.size, owners_of(members)});
    }

    Json runtime_config() const {
        const Json& inherited = image_.base.config["config"];
        Variables variables;
        if (!inherited["Env"].is_null()) {
            for (const Json& entry : inherited["Env"].as_array()) {
                const std::string& text = entry.as_string();
                if (const std::size_t equals = text.find('='); equals != std::string::npos) {
                    variables[text.substr(0, equals)] = text.substr(equals + 1);
                }
            }
        }
        std::vector<std::string> entries;
        for (const auto& [name, value] : image_.startup.variables(std::move(variables))) {
            entries.push_back(fmt::format("{}={}", name, value));
        }
        const TreeLayout& layout = image_.contents.plan().layout;
        Json config = without_members(inherited, {"Entrypoint", "Cmd"}).set("Env", entries);
        if (image_.startup.needs_launcher()) {
            config.set("Entrypoint", Json::Array{layout.absolute(image_launcher_name)});
        }
        config.set("Cmd", Json::Array{layout.python.empty() ? "sh" : "python"});
        Json labels = inherited["Labels"];
        labels.set("lockstep.target", image_.target.spec.name);
        labels.set("lockstep.prefix", layout.prefix);
        labels.set("lockstep.digest", image_.contents.digest().hex());
        return config.set("Labels", std::move(labels));
    }

    /// Runtimes pair a history's entries with the layers, so it is all or nothing.
    Json history() const {
        const Json& inherited = image_.base.config["history"];
        Json::Array entries = inherited.is_null() ? Json::Array() : inherited.as_array();
        const auto described = std::ranges::count_if(
            entries, [](const Json& entry) { return entry["empty_layer"] != Json(true); });
        if (static_cast<std::size_t>(described) != image_.base.layers.size()) {
            entries.assign(image_.base.layers.size(), Json::Object{{"created", oci_time}});
        }
        for (const ImageLayer& layer : added_) {
            const std::string held = layer.packages.empty() ? "its own files"
                                     : layer.packages.size() == 1
                                         ? layer.packages.front()
                                         : count_of(layer.packages.size(), "package");
            entries.emplace_back(
                Json::Object{{"created", oci_time}, {"created_by", "lockstep: " + held}});
        }
        return entries;
    }

    void add_documents() {
        Json settings = without_members(image_.base.config, {"container", "container_config"});
        settings.set("created", oci_time).set("config", runtime_config());
        settings.set("rootfs", Json::Object{{"type", "layers"}, {"diff_ids", diff_ids_}});
        const FileIdentity config = archive_.add_json(settings.set("history", history()));
        const FileIdentity manifest = archive_.add_json(Json::Object{
            {"schemaVersion", 2},
            {"mediaType", oci_manifest_type},
            {"config", blob_descriptor(config, "application/vnd.oci.image.config.v1+json")},
            {"layers", descriptors_}});
        const std::string& tag = image_.tag;
        Json descriptor = blob_descriptor(manifest, oci_manifest_type);
        descriptor.set(
            "annotations",
            Json::Object{{"io.containerd.image.name", qualified_image_name(tag)},
                         {"org.opencontainers.image.ref.name", tag.substr(tag.rfind(':') + 1)}});
        const Json index = Json::Object{{"schemaVersion", 2},
                                        {"mediaType", "application/vnd.oci.image.index.v1+json"},
                                        {"manifests", Json::Array{descriptor}}};
        const Json for_docker = Json::Object{{"Config", blob_path_of(config.sha256)},
                                             {"RepoTags", Json::Array{tag}},
                                             {"Layers", paths_}};
        archive_.add_file("index.json", index.dump(Json::Layout::compact));
        archive_.add_file("manifest.json", '[' + for_docker.dump(Json::Layout::compact) + ']');
        archive_.add_file("oci-layout", R"({"imageLayoutVersion":"1.0.0"})");
    }

    const OciImage& image_;
    BlobArchive archive_;
    Reporter& reporter_;
    Json::Array descriptors_;
    std::vector<std::string> paths_;
    std::vector<std::string> diff_ids_;
    std::vector<ImageLayer> added_;
};

} // namespace

std::vector<ImageLayer> write_oci_archive(const OciImage& image, const fs::path& out,
                                          Reporter& reporter) {
    return OciWriter(image, out, reporter).write();
}

} // namespace lockstep::deploy
