#include "base/url.hpp"
#include "packages/pypi/html_tags.hpp"
#include "packages/pypi/page_fields.hpp"
#include "packages/pypi/project_page.hpp"

namespace lockstep::pypi {
namespace {

/// The file that an anchor describes. Its `url` is the link as written.
IndexFile file_of(const HtmlTags& anchor) {
    IndexFile file;
    file.url = Url(anchor.attribute("href").value_or(""));
    const std::string_view link = file.url.reveal();
    if (const auto mark = link.find('#'); mark != std::string::npos) {
        file.sha256 = named_digest_field(trim(link.substr(mark + 1)));
    }
    file.size = parse_unsigned(anchor.attribute("data-size").value_or(""));
    file.upload_time = time_field(anchor.attribute("data-upload-time").value_or(""));
    file.requires_python = anchor.attribute("data-requires-python").value_or("");
    file.yanked = anchor.attribute("data-yanked");

    auto metadata = anchor.attribute("data-core-metadata");
    if (!metadata) {
        metadata = anchor.attribute("data-dist-info-metadata");
    }
    if (metadata && !metadata->empty() && !equals_ignoring_case(*metadata, "false")) {
        file.has_metadata = true;
        file.metadata_sha256 = named_digest_field(*metadata);
    }
    return file;
}

} // namespace

std::vector<IndexFile> parse_html_page(std::string_view html, std::string_view page_url) {
    std::vector<IndexFile> files;
    std::optional<std::string> base_link;
    for (HtmlTags tag(html); tag.next();) {
        if (tag.is("a")) {
            files.push_back(file_of(tag));
        } else if (tag.is("base") && !base_link) {
            base_link = tag.attribute("href");
        } else if (tag.is("meta") && tag.attribute("name") == "pypi:repository-version") {
            check_api_version(tag.attribute("content").value_or(""), page_url);
        }
    }
    // The first <base> holds for the links before it too.
    const Url base = Url(page_url).resolve(trim(base_link.value_or("")));
    for (IndexFile& file : files) {
        file.url = link_address(file.url.reveal(), base, page_url);
        file.filename = file.url.filename();
    }
    std::erase_if(files, [](const IndexFile& file) { return !is_plain_filename(file.filename); });
    return files;
}

} // namespace lockstep::pypi
