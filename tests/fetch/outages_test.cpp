#include "base/error.hpp"
#include "fetch/http/headers.hpp"
#include "fetch/http/pace.hpp"
#include "fetch/pypi/page_checks.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators_all.hpp>

#include <deque>

namespace lockstep::fetch {
namespace {

using namespace std::chrono_literals;

std::string objection_to(const std::string& html, bool has_sure_end) try {
    check_html_listing(html, pypi::parse_html_page(html, "https://lab.example/a/"), has_sure_end);
    return "";
} catch (const Error& error) {
    return error.what();
}

TEST_CASE("a page is a whole list of packages, or an error", "[pages]") {
    const std::string link = "<a href='a-1.tar.gz'>a</a>";
    const std::string cut = "the page is cut short";
    const std::string other = "the page is no list of packages";
    const auto [html, has_sure_end, objection] =
        GENERATE_COPY(table<std::string, bool, std::string>({
            {"<HTML><BODY>" + link + "</BODY></HTML><!-- 7 -->", false, ""},
            {"<html><body>" + link, true, ""},
            {link + link, false, ""},
            {"<html><body>" + link, false, cut},
            {link + "<a href='a-2.tar.gz'>a", false, cut},
            {link + "<a href='a-2", true, cut},
            {"<html><head><title>Links for a</title>", false, cut},
            {"<!DOCTYPE html>\n<html><body>\n</body></html>", false, ""},
            {"<html><title>root/dev: links for a</title></html>", true, ""},
            {"<html><title>Index of /a</title><a href='../'>..</a></html>", true, ""},
            {"<meta name='pypi:repository-version' content='1.0'><h1>a</h1>", true, ""},
            {" \n", true, "the page is empty"},
            {"<html><script src='app.js'></script></html>", true, other},
            {"no healthy upstream", true, other + "; it starts with `no healthy upstream`"},
            {"<h1>Closed</h1><a href='news.html'>links for you</a>", true,
             other + "; it starts with `Closed`"},
        }));
    CAPTURE(html);
    CHECK(objection_to(html, has_sure_end) == objection);
}

TEST_CASE("storage's 403 is told from a firewall's", "[headers]") {
    const auto [body, is_storage] = GENERATE(table<std::string, bool>({
        {"", true},
        {"<?xml version='1.0'?>\n<Error><Code>AccessDenied</Code></Error>", true},
        {R"({"errors": [{"status": 403}]})", true},
        {"<?xml version='1.0'?><html><body>Blocked</body></html>", false},
        {"<h1>Blocked</h1>", false},
        {"Blocked by policy", false},
    }));
    CAPTURE(body);
    CHECK(looks_like_storage_denial(body) == is_storage);
}

TEST_CASE("requests settle near the rate that a host allows", "[pace]") {
    const std::size_t per_second = GENERATE(1U, 10U, 50U);
    const std::size_t wanted = 60 * per_second;
    Pace pace(4);
    const Pace::Time start = Pace::Time() + 1h;
    Pace::Time now = start;
    std::deque<Pace::Time> served(per_second);
    std::size_t refused = 0;
    while (pace.answers() < wanted) {
        const Pace::Turn turn = pace.take_turn(now);
        now = turn.start;
        if (now - served.front() < 1s) {
            ++refused;
            pace.note_refusal(turn, now + 1s);
        } else {
            served.pop_front();
            served.push_back(now);
            pace.note_answer();
        }
    }
    CHECK(now - start < 120s);
    CHECK(refused < 45);
}

TEST_CASE("a refusal holds back every request, until the host counts as down", "[pace]") {
    Pace pace(1);
    const Pace::Time now = Pace::Time() + 1h;
    const Pace::Turn first = pace.take_turn(now);
    const Pace::Turn second = pace.take_turn(now);
    CHECK(second.start == now);
    CHECK(pace.note_refusal(first, now + 1s));
    CHECK_FALSE(pace.note_refusal(second, now + 1s));
    const Pace::Turn third = pace.take_turn(now);
    CHECK(third.start == now + 1s);
    CHECK(pace.take_turn(now).start > third.start);
    CHECK(pace.note_refusal(third, now + 2s));
    CHECK(pace.take_turn(now).start == now);
}

} // namespace
} // namespace lockstep::fetch
