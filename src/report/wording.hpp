#pragma once

#include <string>
#include <vector>

#include "report/known.hpp"

// The sentences that the terminal, JUnit and Markdown share. All of their text is printable.
namespace opvet {

using Lines = std::vector<std::string>;

struct Paragraph {
  std::string label;  // as "FAIL"
  Lines lines;        // at least one

  // The lines after the first are indented past the label.
  std::string text() const;
};

// "SUITE/CASE"
std::string case_title(const CaseResult& result);
// "SUITE/CASE on DEVICE"
std::string title_of(const ResultKey& key);
// "a, b and 7 more", for the first few names of `total`.
std::string listing(const std::vector<std::string>& names, std::size_t total);

// Why a case did not pass, or which of its checks gave no verdict, and how to see that again. Empty for a clean pass.
Lines explanation_of(const CaseResult& result);

// The failures that fail the run and then the reported limits, with duplicates folded under their first.
std::vector<Paragraph> failure_paragraphs(const Report& report, const Changes& changes);
// Skipped and inconclusive cases and checks. Many with one reason share a paragraph.
std::vector<Paragraph> gap_paragraphs(const Report& report);
// The new, fixed, vanished and known failures, a line each.
std::vector<Paragraph> change_paragraphs(const Changes& changes);
// What a reader must know beside the counts: that the run was interrupted or is a shard, which checks were skipped, and
// what `--known` found.
Lines remarks_on(const Report& report, const Changes& changes);

}  // namespace opvet
