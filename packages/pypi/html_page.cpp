#include "base/scanner.hpp"
#include "base/url.hpp"
#include "packages/pypi/page_fields.hpp"
#include "packages/pypi/project_page.hpp"
#include <array>
#include <charconv>

namespace lockstep::pypi {
namespace {

/// The named references of the characters that addresses and specifiers are made of.
constexpr std::array<std::pair<std::string_view, char>, 21> named_references{{
    {"gt", '>'},     {"lt", '<'},     {"amp", '&'},    {"quot", '"'},  {"apos", '\''},
    {"nbsp", ' '},   {"equals", '='}, {"plus", '+'},   {"comma", ','}, {"period", '.'},
    {"sol", '/'},    {"colon", ':'},  {"num", '#'},    {"excl", '!'},  {"ast", '*'},
    {"percnt", '%'}, {"quest", '?'},  {"lowbar", '_'}, {"lpar", '('},  {"rpar", ')'},
    {"commat", '@'},
}};

void append_utf8(std::string& text, std::uint32_t code) {
    if (code == 0 || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff)) {
        code = 0xfffd;
    }
    constexpr std::array<std::uint32_t, 4> leads{0, 0xc0, 0xe0, 0xf0};
    unsigned tail = unsigned{code >= 0x80} + unsigned{code >= 0x800} + unsigned{code >= 0x10000};
    text += static_cast<char>(leads.at(tail) | code >> (6 * tail));
    while (tail-- > 0) {
        text += static_cast<char>(0x80U | ((code >> (6 * tail)) & 0x3fU));
    }
}

/// Decodes the reference after an `&`; false if there is none.
bool append_reference(std::string& text, Scanner& in) {
    if (in.accept("#")) {
        const bool is_hex = in.accept("x") || in.accept("X");
        const auto digits = in.take_while(is_hex ? is_hex_digit : is_digit);
        if (digits.empty()) {
            return false;
        }
        std::uint32_t code = 0;
        std::from_chars(digits.data(), digits.data() + digits.size(), code, is_hex ? 16 : 10);
        in.accept(";");
        append_utf8(text, code);
        return true;
    }
    const auto name = in.take_while(is_alphanumeric);
    if (in.accept(";")) {
        for (const auto& [known, character] : named_references) {
            if (equals_ignoring_case(name, known)) {
                text += character;
                return true;
            }
        }
    }
    return false;
}

std::string decode_references(std::string_view value) {
    Scanner in(value, "attribute");
    std::string text(in.take(value.find('&')));
    while (in.accept("&")) {
        const std::size_t start = in.position();
        if (!append_reference(text, in)) {
            in.move_to(start);
            text += '&';
        }
        text += in.take(in.rest().find('&'));
    }
    return text;
}

/// Walks over the start tags of an HTML page, passing over text, comments and scripts. Like a
/// browser, it accepts any input. The page must outlive it.
class HtmlTags {
public:
    explicit HtmlTags(std::string_view html) : in_(html, "page") {}

    /// Moves to the next tag; false at the end of the page.
    bool next() {
        if (is("script") || is("style") || is("textarea")) {
            skip_raw_text();
        }
        for (skip_past("<"); !in_.at_end(); skip_past("<")) {
            if (in_.rest().starts_with("!--")) {
                skip_past("-->");
            } else if (is_letter(in_.peek())) {
                name_ = in_.take_while([](char c) { return !is_space(c) && c != '/' && c != '>'; });
                return read_attributes();
            }
        }
        return false;
    }

    /// Names are compared in any case.
    bool is(std::string_view name) const { return equals_ignoring_case(name_, name); }
    /// With character references decoded; empty for an attribute that has no value.
    std::optional<std::string> attribute(std::string_view name) const {
        for (const auto& [key, value] : attributes_) {
            if (equals_ignoring_case(key, name)) {
                return decode_references(value);
            }
        }
        return std::nullopt;
    }

private:
    void skip_past(std::string_view end) {
        in_.take(in_.rest().find(end));
        in_.take(end.size());
    }

    void skip_raw_text() {
        do {
            skip_past("</");
        } while (!in_.at_end() && !is(in_.rest().substr(0, name_.size())));
    }

    std::string_view read_value() {
        in_.skip_spaces();
        const char quote = in_.peek();
        if (quote != '"' && quote != '\'') {
            return in_.take_while([](char c) { return !is_space(c) && c != '>'; });
        }
        in_.take(1);
        const auto value = in_.take(in_.rest().find(quote));
        in_.take(1);
        return value;
    }

    /// False if the page ends inside the tag.
    bool read_attributes() {
        attributes_.clear();
        while (!in_.at_end()) {
            in_.take_while([](char c) { return is_space(c) || c == '/'; });
            if (in_.accept(">")) {
                return true;
            }
            const auto key = in_.take_while(
                [](char c) { return !is_space(c) && c != '=' && c != '>' && c != '/'; });
            in_.skip_spaces();
            attributes_.emplace_back(key, in_.accept("=") ? read_value() : "");
        }
        return false;
    }

    Scanner in_;
    std::string_view name_;
    std::vector<std::pair<std::string_view, std::string_view>> attributes_;
};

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
