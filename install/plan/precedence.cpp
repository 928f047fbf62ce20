#include "install/plan/precedence.hpp"

#include "base/text.hpp"
#include "install/plan/choices.hpp"

#include <algorithm>
#include <array>

namespace lockstep {
namespace {

/// Each row has builds or forks of one library, and each can do the work of those after it.
constexpr auto twin_rows = std::to_array<std::string_view>({
    // Conda's build has the contrib modules. The builds with windows cannot even be imported on a
    // machine without libGL, such as most compute nodes.
    ("py-opencv libopencv opencv opencv-contrib-python-headless opencv-contrib-python "
     "opencv-python-headless opencv-python"),
    ("onnxruntime-gpu onnxruntime-rocm onnxruntime-migraphx onnxruntime-openvino "
     "onnxruntime-training onnxruntime"),
    "tensorflow-rocm tensorflow-gpu tensorflow tensorflow-cpu",
    "faiss-gpu-cu12 faiss-gpu-cu11 faiss-gpu faiss faiss-cpu",
    "chromadb chromadb-client",
    "fasttext fasttext-wheel fasttext-predict",
    "fpdf2 fpdf",
    "jupyter-core jupyter",
    "mlflow mlflow-skinny mlflow-tracing",
    "mmcv mmcv-lite",
    "mmengine mmengine-lite",
    "nvidia-ml-py nvidia-ml-py3",
    "open3d open3d-cpu",
    "paddlepaddle-gpu paddlepaddle",
    "pdfminer-six pdfminer",
    "pillow-simd pillow",
    "psycopg2 psycopg2-binary",
    "pycryptodome pycrypto",
    "pygame-ce pygame",
    "pymongo bson",
    "rdkit rdkit-pypi",
    "soundfile pysoundfile",
    "typer typer-slim",
    "webrtcvad-wheels webrtcvad",
    "xgboost xgboost-cpu",
});

/// Higher for an earlier place in the list; 0 for none.
template <typename Names>
std::ptrdiff_t standing_in(const Names& names, const LockedPackage& package) {
    return names.end() - std::ranges::find_if(names, [&](const auto& name) {
               return is_called(package, std::string(name));
           });
}

/// Their standings in the row that has both, or zeros.
std::pair<std::ptrdiff_t, std::ptrdiff_t> twin_standings(const LockedPackage& a,
                                                         const LockedPackage& b) {
    for (const std::string_view row : twin_rows) {
        const auto names = split_words(row);
        if (const std::ptrdiff_t first = standing_in(names, a);
            first > 0 && standing_in(names, b) > 0) {
            return {first, standing_in(names, b)};
        }
    }
    return {};
}

} // namespace

Precedence::Precedence(const TreeRequest& request)
    : target_(request.target), preferred_(choices_of(request).prefer_files_from) {}

bool Precedence::needs(const LockedPackage* from, const LockedPackage& to) const {
    return std::ranges::any_of((graph_ ? *graph_ : graph_.emplace(target_)).dependents(to),
                               [from](const auto* edge) { return edge->from == from; });
}

/// What a local folder needs is nearly as much the user's own request as what the manifest lists.
int Precedence::request_rank(const LockedPackage& package) const {
    if (package.name != "python" && needs(nullptr, package)) {
        return 2;
    }
    const bool is_folders = std::ranges::any_of(target_.packages, [&](const LockedPackage& own) {
        return own.kind() == PackageKind::path && needs(&own, package);
    });
    return is_folders ? 1 : 0;
}

Precedence::Verdict Precedence::between(const LockedPackage& a, const LockedPackage& b) const {
    const LockedPackage* torch = installer_of(target_.packages, "torch");
    // Conda's files win by default, so a name that both have can only mean the wheel.
    const auto chosen = [this](const LockedPackage& package) {
        const std::ptrdiff_t standing = standing_in(preferred_, package);
        return 2 * standing + (standing > 0 && !package.is_conda() ? 1 : 0);
    };
    const auto by_torch = [&](const LockedPackage& package) {
        return torch != nullptr && needs(torch, package);
    };
    // In the order of Reason.
    const std::array<std::pair<std::ptrdiff_t, std::ptrdiff_t>, 5> scores{{
        {chosen(a), chosen(b)},
        {request_rank(a), request_rank(b)},
        {by_torch(a), by_torch(b)},
        twin_standings(a, b),
        {needs(&a, b), needs(&b, a)},
    }};
    for (std::size_t i = 0; i < scores.size(); ++i) {
        if (const auto [first, second] = scores.at(i); first != second) {
            return {static_cast<Reason>(i), first > second ? &a : &b};
        }
    }
    return {};
}

bool Precedence::chooses_library(const LockedPackage& a, const LockedPackage& b) const {
    const Reason reason = between(a, b).reason;
    return reason != Reason::none && (a.is_conda() == b.is_conda() || reason == Reason::chosen ||
                                      twin_standings(a, b).first > 0);
}

std::string_view reason_in_words(Precedence::Reason reason) {
    constexpr std::array<std::string_view, 6> words{"`prefer-files-from` names it",
                                                    "it is requested",
                                                    "torch needs it",
                                                    "it can stand in for the other",
                                                    "it is made to go on top of the other",
                                                    "of the order of installation"};
    return words.at(static_cast<std::size_t>(reason));
}

} // namespace lockstep
