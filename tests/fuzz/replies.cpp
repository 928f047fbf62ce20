// Targets for what fetching reads: repodata, headers, logins and the cache's own forms.

#include "base/text.hpp"
#include "fetch/conda/records.hpp"
#include "fetch/conda/repodata_scanner.hpp"
#include "fetch/conda/shard_format.hpp"
#include "fetch/config/other_tools.hpp"
#include "fetch/http/credentials.hpp"
#include "fetch/http/headers.hpp"
#include "fetch/pypi/page_checks.hpp"
#include "fetch/pypi/pages.hpp"
#include "tests/fuzz/targets.hpp"

namespace lockstep::fuzz {
namespace {

struct Transcript : fetch::RepodataVisitor {
    std::vector<std::string> members;
    std::vector<std::string> others;

    void record(std::string_view name, std::string_view member) override {
        others.emplace_back(name);
        members.emplace_back(member);
    }
    void removed(std::string_view name, std::string_view filename) override {
        others.emplace_back(name);
        members.push_back(std::string(filename) + ": null");
    }
    void info(std::string_view json) override { others.emplace_back(json); }
};

Transcript scanned(std::string_view input, std::size_t piece_size) {
    MemoryStream stream(input, piece_size);
    Transcript transcript;
    fetch::scan_repodata(stream, transcript);
    return transcript;
}

void repodata(std::string_view input) {
    const Transcript whole = scanned(input, input.size());
    const Transcript pieced = scanned(input, 1 + input.size() % 61);
    require(whole.members == pieced.members && whole.others == pieced.others,
            "where the stream is cut makes no difference");
    const std::string json = "{" + join(whole.members, ",") + "}";
    for (const conda::Record& record : fetch::parse_records(json, {.name = "a"})) {
        require(record.filename.find_first_of(std::string_view("/\n\x1b\0", 4)) ==
                    std::string::npos,
                "a file name is no path");
    }
}

void shard_index(std::string_view input) {
    const fetch::ShardIndex index(fetch::encode_shard_index(input));
    for (const std::string& name : index.names()) {
        require(index.find(name).has_value(), "every listed name is found");
    }
}

void shard(std::string_view input) {
    fetch::parse_records(fetch::shard_records_json(input, "a"), {.name = "a"});
}

void headers(std::string_view input) {
    fetch::ReplyHead head{.status = 206};
    for (const auto line : split(input, '\n')) {
        if (const auto colon = line.find(':'); colon != std::string_view::npos) {
            head.headers.emplace(line.substr(0, colon), trim(line.substr(colon + 1)));
        }
    }
    if (const auto range = fetch::content_range(head)) {
        require(range->first < range->end && range->end <= range->total,
                "a range lies in its file");
    }
    const std::int64_t fresh = fetch::seconds_fresh(head);
    require(fresh >= 0 && fresh <= 86'400, "a reply is fresh for at most a day");
    require(fetch::retry_after(head, 1'800'000'000).value_or(0) >= 0, "a wait is not negative");
    fetch::revalidation_header(head);
    fetch::looks_like_web_page(input);
    fetch::looks_like_login_page(input);
    fetch::looks_like_storage_denial(input);
}

void settings(std::string_view input) {
    for (const auto& [host, login] : fetch::parse_netrc(input)) {
        require(host == to_lower(host), "hosts are in lowercase");
    }
    for (const auto& [key, value] : fetch::parse_pip_conf(input)) {
        require(value == trim(value), "a value has no space around it");
    }
}

void listing(std::string_view input) {
    fetch::check_html_listing(input, pypi::parse_html_page(input, "https://host/a/"), false);
}

void cached_page(std::string_view input) {
    require_stable(fetch::encode_files(fetch::decode_files(input)), [](const std::string& bytes) {
        return fetch::encode_files(fetch::decode_files(bytes));
    });
}

} // namespace

std::vector<Target> reply_targets() {
    return {
        {"repodata",
         repodata,
         {R"({"info": {"base_url": "../x"}, "other": [{"k": [1]}], "removed": ["a-0-0.conda"],
             "packages": {"a-1-0.tar.bz2": {"name": "a", "version": "1", "build": "0"}},
             "packages.conda": {"a-1-0.conda": {"name": "\u0061", "version": "1", "build": "0",
               "build_number": 0, "depends": ["b >=1"], "constrains": [], "noarch": "python",
               "track_features": "x y", "size": 7, "timestamp": 1700000000, "md5": "0",
               "sha256": ")" +
          std::string(64, 'a') + R"("}}})"}},
        {"shard-index",
         shard_index,
         {"\202\244info\201\250base_url\241x\246shards\201\241a\304\040" + std::string(32, 'h')}},
        {"shard",
         shard,
         {"\202\256packages.conda\201\253a-1-0.conda\205\244name\241a\247version\2411"
          "\247depends\221\241b\243md5\304\002hh\244size\007\247removed\221\253a-0-0.conda"}},
        {"headers",
         headers,
         {"content-range: bytes 0-4/7\ncache-control: public, max-age=600\nage: 5\netag: W/\"x\"\n"
          "retry-after: Wed, 21 Jan 2026 16:22:05 GMT\n<html><input type=password>"}},
        {"settings",
         settings,
         {"machine Host login me password \"p \\\"w\"\nmacdef x\ny\n\ndefault login z # note",
          "[global]\nindex-url = https://host/simple\n[install]\n; note\nindex_url:\n  /x"}},
        {"index-reply",
         listing,
         {"<html><h1>Links for a</h1></html>", "<body><a href='a-1.zip'>a</a></body>"}},
        {"cached-page",
         cached_page,
         {fetch::encode_files(
             {{.filename = "a.whl", .url = Url("https://host/a.whl"), .size = 7}})}},
    };
}

} // namespace lockstep::fuzz
