#pragma once

#include <chrono>
#include <cstdint>

namespace lockstep::fetch {

/// When requests to one host may start. There is no wait until the host refuses one as too many.
/// Each such refusal begins a round: all requests pause, and then start further apart than before.
/// Each answer brings them a little closer again. It reads no clock, and has no lock of its own.
class Pace {
public:
    using Time = std::chrono::steady_clock::time_point;

    struct Turn {
        Time start;
        std::uint64_t round = 0;
    };

    /// After more than `patience` rounds without an answer the host is down rather than busy. Its
    /// requests then wait for no turn, so that each soon fails.
    explicit Pace(unsigned patience) : patience_(patience) {}

    Turn take_turn(Time now);
    /// A turn that was taken before the latest refusal has to be taken again.
    bool holds(const Turn& turn) const { return turn.round == round_; }
    /// Gives whether this begins a round. The requests that were under way with it count as one.
    bool note_refusal(const Turn& turn, Time resume);
    void note_answer();
    std::uint64_t answers() const { return answers_; }

private:
    unsigned patience_;
    Time next_start_{};
    std::chrono::microseconds gap_{0};
    std::uint64_t round_ = 0;
    std::uint64_t rounds_without_answer_ = 0;
    std::uint64_t answers_ = 0;
};

} // namespace lockstep::fetch
