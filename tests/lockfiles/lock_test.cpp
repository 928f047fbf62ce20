#include "base/io/files.hpp"
#include "base/text.hpp"
#include "lockfiles/lock/lock.hpp"
#include "lockfiles/manifest/manifest.hpp"
#include "lockfiles/spec/freshness.hpp"
#include "tests/lockfiles/failure.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators_all.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <random>

using namespace lockstep;
using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::StartsWith;
using testing::failure_of;

namespace {

using Text = std::string;

constexpr const char* manifest = R"(
python = "3.12"
conda = ["pytorch==2.10.0"]
pypi = ["app[fast]>=1", "colorama; os_name == 'nt'"]
sources = { lab = "https://me:secret@wheels.lab.example/simple" }

[targets.cpu]
platform = "linux-64"

[targets.gpu]
platform = "linux-64"
cuda = "12.8"
gpu = ["7.0", "8.0"]
interpreter = "system"
indexes = ["lab"]
pypi = ["torch==2.10.0"]
without = ["app"]
exclude-newer = 2026-03-01
)";

LockedPackage wheel(const Text& name, const Text& version,
                    const std::vector<Text>& requirements = {}) {
    return {.name = PackageName::of_project(name),
            .version = pypi::Version::parse(version),
            .source = SourceName("pypi"),
            .requirements = spelt_as<pypi::Requirement>(requirements),
            .details = LockedWheel{{.name = name + "-" + version + "-py3-none-any.whl",
                                    .sha256 = Sha256::of(name),
                                    .size = 1000,
                                    .upload_time = Timestamp::parse("2026-01-21T16:22:05Z")}}};
}

LockedPackage conda_package(const Text& name, const Text& version,
                            const std::vector<Text>& depends) {
    const LockedFile file{name + "-" + version + "-h0_3.conda", Sha256::of(name), 2000};
    return {.name = PackageName::of_conda(name),
            .version = conda::Version::parse(version),
            .source = SourceName("conda-forge"),
            .details = LockedConda{.file = file,
                                   .subdir = "linux-64",
                                   .build = "h0_3",
                                   .build_number = 3,
                                   .depends = spelt_as<conda::MatchSpec>(depends)}};
}

Lock sample() {
    const Manifest specs = parse_manifest(manifest, "m");
    LockedPackage app = wheel("app", "1.0", {"torch>=2", "plugin; extra == \"fast\""});
    app.extras = {"fast"};
    app.requires_python = Spelt<pypi::SpecifierSet>(">=3.9");
    LockedPackage plugin = wheel("plugin", "0.2", {"app"});
    plugin.file()->yanked = "";
    LockedPackage pytorch = conda_package("pytorch", "2.10.0", {"__glibc >=2.17", "python 3.12.*"});
    pytorch.conda()->constrains = {LockedMatchSpec("pytorch-gpu <0.0a0")};
    pytorch.conda()->provides = PackageName::of_project("torch");
    pytorch.conda()->stands_in = true;
    LockedPackage torch = wheel("torch", "2.10.0+cu128");
    torch.source = SourceName("pytorch-cu128");
    return {{{.spec = specs.targets[0],
              .python = pypi::Version::parse("3.12.4"),
              .torch_backend = "conda",
              .torch_backend_reason = "the manifest asks for conda's `pytorch`",
              .packages = {app, plugin, conda_package("python", "3.12.4", {"zlib"}), pytorch,
                           conda_package("zlib", "1.3", {})}},
             {.spec = specs.targets[1],
              .python = pypi::Version::parse("3.12.0"),
              .markers = {{"python_full_version < \"3.12.2\"", "", true}},
              .torch_backend = "cu128",
              .packages = {torch}}}};
}

Text failure_reading(const Text& text) {
    return failure_of([&] { parse_lock(text, "l"); });
}

Text random_text(std::mt19937& random) {
    static const std::vector<Text> pieces{"a",  "B", "\"", "'",         "\\",       "#", " ",
                                          "\n", "é", "\t", "\n=======", "[target.", "=", "😀"};
    Text text;
    for (auto count = random() % 6; count > 0; --count) {
        text += pieces[random() % pieces.size()];
    }
    return text;
}

} // namespace

TEST_CASE("a lock is written as the reviewed snapshot", "[lock]") {
    Lock lock = sample();
    std::reverse(lock.targets[0].packages.begin(), lock.targets[0].packages.end());
    std::swap(lock.targets[0], lock.targets[1]);
    CHECK(render_lock(lock) == read_file(LOCKSTEP_SNAPSHOT));
}

TEST_CASE("any text survives writing and reading", "[lock]") {
    std::mt19937 random(GENERATE(range(0U, 25U)));
    Lock lock = sample();
    LockedTarget& target = lock.targets[0];
    target.torch_backend_reason = random_text(random);
    target.spec.sources.find_links = {"x" + random_text(random) + "x"};
    target.spec.sources.addresses["x" + random_text(random) + "x"] = "there";
    for (LockedPackage& package : target.packages) {
        package.file()->yanked =
            random() % 2 == 0 ? std::optional(random_text(random)) : std::nullopt;
        package.requirements.assign(random() % 3, LockedRequirement(random_text(random)));
        package.file()->size = static_cast<std::uint64_t>(random()) << (random() % 20);
    }
    const Text text = render_lock(lock);
    CHECK(render_lock(parse_lock(text, "l")) == text);
    const LockedTarget section = parse_lock_section(text, "l", "cpu").value();
    CHECK(section.packages == target.packages);
    CHECK(spec_changes(section.spec, target.spec).empty());
    CHECK_THAT(text, ContainsSubstring(section_digest(section).hex()));
}

TEST_CASE("bytes that TOML cannot hold are escaped", "[lock]") {
    Lock lock = sample();
    lock.targets[0].packages[0].file()->yanked = "\x1b[0m \xff";
    const Lock read = parse_lock(render_lock(lock), "l");
    CHECK(read.targets[0].packages[0].file()->yanked == R"(\x1b[0m \xff)");
    CHECK(render_lock(read) == render_lock(lock));
}

TEST_CASE("a change to one target leaves the other's lines alone", "[lock]") {
    Lock lock = sample();
    const Text before = render_lock(lock);
    lock.targets[0].packages.pop_back();
    lock.targets[0].spec.python = "3.13";
    CHECK(render_lock(lock).ends_with(before.substr(before.find("\n[target.gpu]"))));
    CHECK_FALSE(parse_lock_section(before, "l", "other"));
}

TEST_CASE("a lock as editors save it reads like a clean one", "[lock]") {
    const Text clean = render_lock(sample());
    Text wide = "\xff\xfe";
    for (const char c : clean) {
        wide += {c, '\0'};
    }
    for (const Text& text :
         {"\xef\xbb\xbf" + clean, replace_all(clean, "\n", "\r\n"), wide,
          replace_all(clean, " = ", "\t=  "), replace_all(clean, "\n", " # note\n\n"),
          replace_all(clean, "name = \"app\"", "Name = 'App'"),
          replace_all(clean, "source = \"pypi\"", "source = 'PyPI'"),
          replace_all(clean, "\"app[fast]>=1\"", "\"App [fast] >= 1\""), Text(trim(clean))}) {
        CHECK(render_lock(parse_lock(text, "l")) == clean);
        CHECK(parse_lock_section(text, "l", "cpu").value().packages ==
              sample().targets[0].packages);
    }
}

TEST_CASE("a lock cut at any byte is named as cut", "[lock]") {
    const Text whole = render_lock(sample());
    for (std::size_t size = 0; size + 1 < whole.size(); ++size) {
        const Text cut = whole.substr(0, size);
        const Text failure = failure_of([&] { parse_lock_section(cut, "l", "cpu"); });
        CAPTURE(size);
        REQUIRE_THAT(failure, StartsWith("l:") && ContainsSubstring("the lock is cut short"));
    }
}

TEST_CASE("damage to a lock is named with its line", "[lock]") {
    const auto [from, to, words] = GENERATE(table<Text, Text, Text>({
        {"version = 1\n", "version = 2\n{ not TOML", "l:1: the lock has version 2"},
        {"version = 1\n", "# a comment\nversion=7\n", "l:2: the lock has version 7"},
        {"version = 1\n", "", "l:1: this is not a lockstep lock"},
        {"[target.gpu]\n", "<<<<<<< HEAD\n[target.gpu]\n", "unresolved merge conflict"},
        {"\"1.3\"", "\"1.4\"", "l:8: the section of target `cpu` was edited"},
        {"size = 2000\n", "", "l:8: the section of target `cpu` was edited"},
        {"size = 2000\n", "size = 2000\nsise = 1\n", "unknown key `sise`"},
        {"size = 1000\n", "size = 1000\nsubdir = \"noarch\"\n", "kind `wheel` has no `subdir`"},
        {"size = 2000\n", "size = 2000\nsize = 1\n", "edited or damaged"},
        {"[target.cpu.end]\n", "", "l:8: the section of target `cpu` was edited"},
        {"    \"cpu\",\n", "", "target `cpu` is not in its list"},
        {"    \"cpu\",\n", "\"a\", \"cpu\",", "lists target `a` but has no section"},
        {"    \"cpu\",\n", "\"../up\", \"cpu\",", "l:4: `../up` cannot be the name"},
    }));
    const Text text = replace_all(render_lock(sample()), from, to);
    CHECK_THAT(failure_reading(text), ContainsSubstring(words));
    CHECK(failure_of([&] { parse_lock_section(text, "l", "cpu"); }) == failure_reading(text));
}

TEST_CASE("text after a whole lock is not mistaken for a cut", "[lock]") {
    CHECK_THAT(failure_reading(render_lock(sample()) + "some notes\n"),
               ContainsSubstring("edited or damaged"));
}

TEST_CASE("a repository or a folder has an address, even under a right digest", "[lock]") {
    Lock lock = sample();
    lock.targets[0].packages[0].details =
        LockedPackage::blank(GENERATE(PackageKind::git, PackageKind::path));
    CHECK_THAT(failure_reading(render_lock(lock)), ContainsSubstring("has no `url`"));
}

TEST_CASE("no field can lead out of its folder, even under a right digest", "[lock]") {
    using Package = LockedPackage;
    const auto set = GENERATE(
        as<void (*)(Package&, const Text&)>(),
        [](Package& p, const Text& text) { p.name = PackageName::of_conda(text); },
        [](Package& p, const Text& text) { p.version = {Ecosystem::conda, text}; },
        [](Package& p, const Text& text) { p.file()->name = text; },
        [](Package& p, const Text& text) { p.conda()->subdir = text; },
        [](Package& p, const Text& text) { p.conda()->build = text; },
        [](Package& p, const Text& text) { p.conda()->provides = PackageName::of_conda(text); },
        [](Package& p, const Text& text) { p.conda()->python_site_packages_path = text; });
    Lock lock = sample();
    const Text path = GENERATE("..", "../x", "/x", "a/../../x", "a\\b");
    set(lock.targets[0].packages[2], path);
    CHECK_THAT(failure_reading(render_lock(lock)), StartsWith("l:") && ContainsSubstring(path));
}
