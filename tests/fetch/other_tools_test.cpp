#include "fetch/config/other_tools.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators_all.hpp>

namespace lockstep::fetch {
namespace {

TEST_CASE("a pip.conf is read as Python's configparser reads it", "[addresses]") {
    using Values = std::map<std::string, std::string>;
    const auto [text, values] = GENERATE(table<std::string, Values>({
        {"[global]\nindex-url=https://a.example?y=1",
         {{"global.index-url", "https://a.example?y=1"}}},
        {"[install]\r\n--No_Index: yes\r\n", {{"install.no-index", "yes"}}},
        {"[a]\nk =\n  https://x\n\n  # note\n\t/y\n; k = z", {{"a.k", "https://x\n/y"}}},
        {"[a]\n  k = 1\n  l = 2\n   3\n[b]\n    k =", {{"a.k", "1"}, {"a.l", "2\n3"}, {"b.k", ""}}},
    }));
    CAPTURE(text);
    CHECK(parse_pip_conf(text) == values);
}

TEST_CASE("the most specific of a tool's proxies is used", "[network]") {
    const ToolNetwork network{.proxies = {{"https", {"usual"}},
                                          {"https://lab.example", {""}},
                                          {"all://a.example", {"a"}}}};
    const auto [url, proxy] = GENERATE(table<std::string, std::string>({
        {"https://a.example/x", "usual"},
        {"https://LAB.example:8443/x", ""},
        {"http://a.example/x", "a"},
        {"http://b.example/x", "the environment's"},
    }));
    const ToolSetting* found = network.proxy_for(Url(url));
    CHECK((found != nullptr ? found->value : "the environment's") == proxy);
}

} // namespace
} // namespace lockstep::fetch
