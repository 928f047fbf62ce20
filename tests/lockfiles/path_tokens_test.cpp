#include "base/secrets.hpp"
#include "base/url.hpp"
#include "lockfiles/manifest/literal_secrets.hpp"

#include <catch2/catch_test_macros.hpp>

namespace lockstep {
namespace {

TEST_CASE("a token that starts a host's paths is hidden and named", "[secrets]") {
    const std::string cloudsmith = "https://dl.cloudsmith.io/s3cret/lab/main/python/simple/";
    const std::string gemfury = "https://pypi.fury.io/1aB2c-SeCrEt3dE4fG5h/lab/";
    CHECK(Url(cloudsmith).shown() == "https://dl.cloudsmith.io/***/lab/main/python/simple/");
    CHECK(without_secrets("see `" + gemfury + "`") == "see `https://pypi.fury.io/***/lab/`");
    CHECK(SecretNamer().in_addresses(cloudsmith) ==
          "https://dl.cloudsmith.io/${DL_CLOUDSMITH_IO_TOKEN}/lab/main/python/simple/");
    for (const char* open :
         {"https://dl.cloudsmith.io/public/lab/main/python/simple/",
          "https://dl.cloudsmith.io/basic/lab/main/python/simple/",
          "https://dl.cloudsmith.io/${KEY}/lab/main/python/simple/", "https://dl.cloudsmith.io",
          "https://pypi.fury.io/lab/", "https://pypi.fury.io/the-labs-nightlies/flame/",
          "https://lab.example/1aB2c-SeCrEt3dE4fG5h/lab/"}) {
        CHECK(without_secrets(open) == open);
    }
}

} // namespace
} // namespace lockstep
