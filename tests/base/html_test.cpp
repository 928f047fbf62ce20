#include "base/html.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators_all.hpp>

namespace lockstep {

TEST_CASE("text never becomes markup", "[html]") {
    const auto [text, markup] = GENERATE(table<std::string, std::string>({
        {"<script>alert(1)</script>", "&lt;script&gt;alert(1)&lt;/script&gt;"},
        {"\" onload='x'", "&quot; onload=&#39;x&#39;"},
        {"&lt;", "&amp;lt;"},
        {"a\x1b[2J", "a\\x1b[2J"},
        {"größe", "größe"},
    }));
    CHECK(Html(text).markup() == markup);
    CHECK(Html::element("p", {{"title", text}}, text).markup() ==
          "<p title=\"" + markup + "\">" + markup + "</p>");
    CHECK(html_page(text, "", "").find("<title>" + markup + "</title>") != std::string::npos);
}

TEST_CASE("backticks in a message mark code", "[html]") {
    CHECK(Html::prose("set `a<b` now").markup() == "set <code>a&lt;b</code> now");
    CHECK(Html::prose("a lone ` stays").markup() == "a lone ` stays");
}

} // namespace lockstep
