#include "deploy/image/base_index.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "install/store/member_path.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <set>

namespace lockstep::deploy {
namespace {

constexpr std::size_t most_index_documents = 1000;

Sha256 parse_oci_digest(const Json& digest) {
    const std::string_view text = digest.as_string();
    if (!text.starts_with("sha256:")) {
        throw Error(ErrorCode::unsupported, fmt::format("`{}` is not a SHA-256 digest", text));
    }
    return Sha256::parse(text.substr(text.find(':') + 1));
}

class IndexSearch {
public:
    IndexSearch(const ReadDocument& read, std::string architecture)
        : read_(read), wanted_("linux/" + std::move(architecture)) {}

    void search_layout(const Json& index) {
        std::vector<Json> descriptors = index.at("manifests").as_array();
        std::set<Sha256> seen;
        while (!descriptors.empty()) {
            const Json descriptor = std::move(descriptors.back());
            descriptors.pop_back();
            const Sha256 sha256 = parse_oci_digest(descriptor.at("digest"));
            if ((descriptor["platform"].is_object() && !suits(descriptor["platform"])) ||
                !seen.insert(sha256).second) {
                continue;
            }
            if (seen.size() > most_index_documents) {
                throw Error(ErrorCode::limit_exceeded, "it lists too many images");
            }
            const Json document = blob(sha256);
            if (const Json& inner = document["manifests"]; inner.is_array()) {
                std::ranges::copy(inner.as_array(), std::back_inserter(descriptors));
            } else {
                consider_manifest(document);
            }
        }
    }

    void search_docker_archive(const Json& manifests) {
        for (const Json& manifest : manifests.as_array()) {
            const std::string name = member_path(manifest.at("Config").as_string());
            IndexedImage image{.config = Json::parse(required(name))};
            for (const Json& layer : manifest.at("Layers").as_array()) {
                image.layers.push_back({.path = member_path(layer.as_string())});
            }
            consider(std::move(image));
        }
    }

    IndexedImage result() && {
        if (found_.size() > 1) {
            throw Error(ErrorCode::invalid_input,
                        fmt::format("it holds {} images for `{}`", found_.size(), wanted_), {},
                        "copy one of them into an archive of its own, with `skopeo copy`");
        }
        if (found_.empty()) {
            throw Error(ErrorCode::unsupported,
                        others_.empty()
                            ? "it holds no image"
                            : fmt::format("it is for {}, and the target needs `{}`",
                                          list_in_words({others_.begin(), others_.end()}),
                                          wanted_));
        }
        return std::move(found_.front());
    }

private:
    std::string required(const std::string& path) const {
        std::optional<std::string> text = read_(path);
        if (!text) {
            throw Error(ErrorCode::invalid_input, fmt::format("it lacks `{}`", path));
        }
        return std::move(*text);
    }

    Json blob(const Sha256& sha256) const {
        const std::string text = required(blob_path_of(sha256));
        if (Sha256::of(text) != sha256) {
            throw Error(ErrorCode::hash_mismatch,
                        fmt::format("`{}` is damaged", blob_path_of(sha256)));
        }
        return Json::parse(text);
    }

    bool suits(const Json& platform) {
        const std::string name =
            platform.at("os").as_string() + '/' + platform.at("architecture").as_string();
        // Docker lists its attestations as images of this platform.
        if (name != wanted_ && name != "unknown/unknown") {
            others_.insert('`' + name + '`');
        }
        return name == wanted_;
    }

    void consider_manifest(const Json& manifest) {
        IndexedImage image{.config = blob(parse_oci_digest(manifest.at("config").at("digest")))};
        // An image without layers may have null here.
        if (!manifest["layers"].is_null()) {
            for (const Json& layer : manifest["layers"].as_array()) {
                const Sha256 sha256 = parse_oci_digest(layer.at("digest"));
                image.layers.push_back({.path = blob_path_of(sha256), .sha256 = sha256});
            }
        }
        consider(std::move(image));
    }

    void consider(IndexedImage image) {
        if (!suits(image.config)) {
            return;
        }
        const Json& listed = image.config.at("rootfs")["diff_ids"];
        const Json::Array ids = listed.is_null() ? Json::Array() : listed.as_array();
        if (ids.size() != image.layers.size()) {
            throw Error(ErrorCode::invalid_input,
                        fmt::format("its manifest lists {}, and its configuration {}",
                                    count_of(image.layers.size(), "layer"), ids.size()));
        }
        for (std::size_t i = 0; i < ids.size(); ++i) {
            image.layers[i].diff_id = parse_oci_digest(ids[i]);
        }
        found_.push_back(std::move(image));
    }

    const ReadDocument& read_;
    std::string wanted_;
    std::set<std::string> others_;
    std::vector<IndexedImage> found_;
};

} // namespace

std::string blob_path_of(const Sha256& sha256) {
    return "blobs/sha256/" + sha256.hex();
}

IndexedImage find_indexed_image(const ReadDocument& read, const std::string& architecture) {
    IndexSearch search(read, architecture);
    if (const auto index = read("index.json")) {
        search.search_layout(Json::parse(*index));
    } else if (const auto manifests = read("manifest.json")) {
        search.search_docker_archive(Json::parse(*manifests));
    } else {
        throw Error(ErrorCode::invalid_input, "it has neither `index.json` nor `manifest.json`");
    }
    return std::move(search).result();
}

} // namespace lockstep::deploy
