#include "interop/import/defaults_channel.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"
#include "platforms/torch_variant.hpp"

#include <fmt/format.h>
#include <utility>

namespace lockstep::interop {
namespace {

using conda::MatchSpec;

// An export does not say which channel a package came from, but a build's hash depends on the
// compilers of its channel. These are globs over `NAME=VERSION=BUILD`.
constexpr std::string_view marks_of_defaults =
    "*h06a4308_* *h5eee18b_* *h6a678d5_* *hd3eb1b0_* *h1234567_* *h7f8727e_* *h7b6447c_* "
    "*h27cfd23_* *he6710b0_* *hd43f75c_* *haa95532_* *h2bbff1b_* *hecd8cb5_* *hca03da5_* "
    "_libgcc_mutex=*=main _openmp_mutex=5.* libuuid=1.41.5* numpy-base=*";
constexpr std::string_view marks_of_conda_forge =
    "*=conda_forge *_cpython *hd8ed1ab_* python_abi=* libzlib=*";

/// What only ties Anaconda's own builds together.
constexpr std::string_view plumbing_of_defaults =
    "_anaconda_depends _ipyw_jlab_nb_ext_conf _libgcc_mutex _openmp_mutex _pytorch_select "
    "_tflow_select intel-openmp ninja-base numpy-base";

/// A file that has one of these lists a whole environment, since nobody asks for them by hand.
constexpr std::string_view compiler_runtimes = "ld_impl_* libgcc libgcc-ng libcxx vs2015_runtime";

/// Libraries that the packages of an environment bring along. Each of conda-forge's builds needs
/// the versions that it was compiled against, which are seldom those that Anaconda's needed.
constexpr std::string_view brought_libraries =
    "abseil-cpp aom arrow-cpp aws-c-* aws-checksums aws-crt-cpp aws-sdk-cpp blas blosc boost-cpp "
    "brotli brotli-bin brunsli bzip2 c-ares c-blosc2 ca-certificates cairo cfitsio charls "
    "cyrus-sasl dav1d dbus expat fftw fontconfig freetype fribidi gflags giflib glib glib-tools "
    "glog gmp gnutls graphite2 grpc-cpp gst-plugins-base gstreamer harfbuzz hdf5 icu jpeg jxrlib "
    "keyutils krb5 lame lcms2 ld_impl_* lerc lib* llvm-openmp lz4-c lzo "
    "mpc mpfr mysql ncurses nettle nspr nss openh264 openjpeg openldap openssl orc "
    "pango pcre pcre2 pixman pthread-stubs python_abi qt qt-main qt-webengine qtbase qtwebkit re2 "
    "readline snappy sqlite tbb tk tzdata ucrt utf8proc vc vc14_runtime vs2015_runtime x264 "
    "xcb-util* xorg-* xz yaml zeromq zfp zlib zstd";
/// Python's and CUDA's packages among those names.
constexpr std::string_view own_libraries =
    "libarchive-c libcst libcublas* libcufft* libcufile* libcurand* libcusolver* libcusparse* "
    "libnpp* libnv* libpysal librosa libsass libsvm libtmux libtorch";

/// The releases of Python that conda-forge skipped, in series that get no more builds.
constexpr std::string_view pythons_only_on_defaults =
    "3.6.8 3.7.4 3.7.7 3.7.11 3.7.13 3.7.15 3.7.16 3.8.11 3.9.11 3.9.24 3.9.25 3.10.3";

bool has_mark(const Import& import, std::string_view marks) {
    const auto is_marked = [marks](const MatchSpec& request) {
        return request.channel.empty() &&
               any_glob_matches(marks, fmt::format("{}={}={}", request.name,
                                                   replace_all(request.version.str(), "==", ""),
                                                   request.build));
    };
    return import.has_settings(
        [&](const ImportedSettings& own) { return std::ranges::any_of(own.conda, is_marked); });
}

bool lists_defaults(const ImportedSettings& settings) {
    return settings.channels && std::ranges::any_of(*settings.channels, is_defaults);
}

/// PyTorch's own channel calls its builds `py3.10_cuda12.1_cudnn8.9.2_0` or `py310_cu121`.
bool is_pytorch_channel_build(const std::string& build) {
    return build.starts_with("py") && build.find('h') == std::string::npos &&
           !BuildLabel::read(build).variant.empty();
}

/// A glob, or a word such as `mkl`, chooses a kind of build on any channel.
std::string build_on_any_channel(const MatchSpec& request) {
    const std::string& build = request.build;
    if (build.find_first_of("*^") != std::string::npos || std::ranges::none_of(build, is_digit) ||
        is_pytorch_channel_build(build)) {
        return build;
    }
    return request.name == "pytorch" && BuildLabel::read(build).variant == "cpu" ? "*cpu*" : "";
}

class DefaultsReplacement {
public:
    explicit DefaultsReplacement(const Import& import)
        : takes_plain_requests_(has_mark(import, marks_of_defaults) ||
                                ((import.omits_channels || import.has_settings(lists_defaults)) &&
                                 !has_mark(import, marks_of_conda_forge))),
          is_whole_(import.has_settings([](const ImportedSettings& own) {
              return std::ranges::any_of(own.conda, [](const MatchSpec& request) {
                  const std::string version = request.version.str();
                  return any_glob_matches(compiler_runtimes, request.name) &&
                         version.find('.') != version.npos && version.find('>') == version.npos;
              });
          })) {}

    void apply(ImportedSettings& settings) {
        bool names_defaults = adapt_all(settings.conda, settings) || lists_defaults(settings);
        for (auto& group : settings.groups) {
            names_defaults |= adapt_all(group.second.conda, settings);
        }
        if (settings.channels && names_defaults) {
            std::erase_if(*settings.channels, is_defaults);
            add_once(*settings.channels, "conda-forge");
        }
        is_named_ |= names_defaults;
        if ((takes_plain_requests_ || names_defaults) &&
            any_glob_matches(pythons_only_on_defaults, settings.python)) {
            lost_python_ = settings.python;
            settings.python.resize(settings.python.rfind('.'));
        }
    }

    void remark(Import& import, const std::string& file) const {
        const Place place = import.place_of("defaults::", file);
        if (is_named_ || builds_ > 0) {
            import.remarks.push_back(ImportDiagnostic::surprise(
                {"`defaults` is Anaconda's channel, for which lockstep has no address, so "
                 "conda-forge stands in" +
                     (builds_ == 0 ? ""
                                   : fmt::format(", with its own builds of {} at the same versions",
                                                 count_of(builds_, "package"))),
                 "to use `defaults`, give its address under `[sources]` before you import",
                 place}));
        }
        if (!lost_python_.empty()) {
            import.remarks.push_back(
                ImportDiagnostic::surprise({"conda-forge has no Python " + lost_python_ +
                                                ", so its last of that series is taken",
                                            "", import.place_of("python", file)}));
        }
        if (!dropped_.empty()) {
            import.remarks.push_back(ImportDiagnostic::surprise(
                {"conda-forge's packages bring their own versions of " +
                     list_first_in_words(each_in_backticks(transformed(dropped_, &MatchSpec::name)),
                                         4, "other"),
                 "if you need one of them yourself, run `lockstep add --conda NAME`", place}));
            import.remarks.back().left_behind = join(transformed(dropped_, &MatchSpec::str), "\n");
        }
    }

private:
    /// Gives whether one of the requests names `defaults`.
    bool adapt_all(std::vector<MatchSpec>& requests, const ImportedSettings& settings) {
        bool names_defaults = false;
        for (MatchSpec& request : std::exchange(requests, {})) {
            const bool is_named = is_defaults(request.channel);
            names_defaults |= is_named;
            const bool is_taken = is_named || (takes_plain_requests_ && request.channel.empty() &&
                                               request.url.empty());
            if (!is_taken || adapt(request, settings)) {
                requests.push_back(std::move(request));
            }
        }
        return names_defaults;
    }

    /// Gives whether the request stays.
    bool adapt(MatchSpec& request, const ImportedSettings& settings) {
        request.channel.clear();
        const bool is_brought = is_whole_ && !request.build.starts_with("py") &&
                                any_glob_matches(brought_libraries, request.name) &&
                                !any_glob_matches(own_libraries, request.name);
        // Anaconda's NumPy needs these Python packages.
        const bool is_for_numpy = is_whole_ && any_glob_matches("mkl-service mkl_*", request.name);
        if (is_brought || is_for_numpy || any_glob_matches(plumbing_of_defaults, request.name)) {
            dropped_.push_back(request);
            return false;
        }
        const std::string build = build_on_any_channel(request);
        const bool changes = build != request.build;
        builds_ += changes ? 1 : 0;
        request.build = build;
        // Without its build, the request for Python says no more than the setting.
        return !changes || request.name != "python" || settings.python.empty() ||
               settings.python == "*";
    }

    bool takes_plain_requests_; ///< whether those without a channel may be from `defaults`
    bool is_whole_;
    bool is_named_ = false;
    std::size_t builds_ = 0;
    std::string lost_python_;
    std::vector<MatchSpec> dropped_;
};

} // namespace

bool is_defaults(std::string_view channel) {
    return any_glob_matches("defaults pkgs/main pkgs/free pkgs/r pkgs/msys2", to_lower(channel));
}

void replace_defaults(Import& import, const std::vector<TargetSpec>& targets,
                      const std::string& file) {
    const bool has_address = std::ranges::all_of(targets, [](const TargetSpec& target) {
        return target.sources.addresses.contains("defaults");
    });
    if (!has_address || targets.empty()) {
        DefaultsReplacement replacement(import);
        import.for_each_settings([&](ImportedSettings& own) { replacement.apply(own); });
        replacement.remark(import, file);
    } else if (import.omits_channels && has_mark(import, marks_of_defaults)) {
        import.shared.channels = std::vector<std::string>{"defaults"};
    }
    const bool is_from_pytorch = std::ranges::any_of(import.shared.conda, [](const auto& request) {
        return request.channel.empty() && is_pytorch_channel_build(request.build);
    });
    if (import.omits_channels && is_from_pytorch) {
        std::vector<std::string> channels{"pytorch", "nvidia"};
        append_all(channels,
                   import.shared.channels.value_or(std::vector<std::string>{"conda-forge"}));
        import.shared.channels = std::move(channels);
    }
}

} // namespace lockstep::interop
