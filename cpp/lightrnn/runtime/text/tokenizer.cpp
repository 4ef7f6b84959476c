#include "lightrnn/runtime/text/tokenizer.hpp"

#include <algorithm>
#include <iterator>

#include "lightrnn/runtime/text/rules.hpp"
#include "lightrnn/runtime/text/utf8.hpp"

namespace lightkern::lightrnn {
namespace {

constexpr std::string_view kTokenizerKindNames[] = {"whitespace", "punctuation", "words", "char"};
constexpr std::u32string_view kStartCodes = U"<s>", kEndCodes = U"</s>", kUnknownCodes = U"<unk>";

const RuleSet& rule_set(TextRules rules) {
  return rules == TextRules::kListedMarks ? kListedMarkRules : kUnicodeRules;
}

bool is_space(char32_t code) { return unicode::is(code, unicode::kSpace); }

bool mark_is_at(std::u32string_view text, std::size_t at, std::u32string_view mark) {
  return text[at] == U'<' && text.substr(at, mark.size()) == mark;
}

// Adds words to a list, with one end mark between two sentences that have any.
class SentenceJoiner {
 public:
  explicit SentenceJoiner(Words& words) : words_(words) { words_.clear(); }

  void end_sentence() { owes_end_mark_ = !words_.empty(); }

  void add(std::u32string_view word) {
    if (owes_end_mark_) words_.push_back(kEndSpelling);
    owes_end_mark_ = false;
    words_.push_back(word);
  }

 private:
  Words& words_;
  bool owes_end_mark_ = false;
};

// Whether text[at] holds together what is on both sides of it, as in "isn't" and "3.50".
bool joins_word(const RuleSet& rules, std::u32string_view text, std::size_t at) {
  if (at == 0 || at + 1 >= text.size()) return false;
  if (rules.joins_letters(text[at])) return rules.starts_word(text[at + 1]);
  return rules.joins_digits(text[at]) && unicode::is(text[at - 1], unicode::kDigit) &&
         unicode::is(text[at + 1], unicode::kDigit);
}

std::size_t word_end(const RuleSet& rules, std::u32string_view text, std::size_t start) {
  std::size_t end = skip_while(text, start, rules.continues_word);
  while (joins_word(rules, text, end)) end = skip_while(text, end + 1, rules.continues_word);
  return end;
}

// Adds the tokens of a normalised sentence.
void add_tokens(TokenizerKind kind, const RuleSet& rules, std::u32string_view text, SentenceJoiner& joiner) {
  for (std::size_t start = skip_spaces(text, 0); start < text.size();) {
    std::size_t end = start + 1;
    bool is_kept = true;
    if (kind == TokenizerKind::kWhitespace) {
      end = skip_while(text, start, [](char32_t code) { return !is_space(code); });
    } else if (mark_is_at(text, start, kUnknownCodes)) {
      end = start + kUnknownCodes.size();
    } else if (kind != TokenizerKind::kCharacters) {
      const bool is_word = rules.starts_word(text[start]);
      end = is_word ? word_end(rules, text, start) : rules.symbol_end(text, start);
      is_kept = is_word || kind == TokenizerKind::kPunctuation;
    }
    if (is_kept) joiner.add(text.substr(start, end - start));

    start = skip_spaces(text, end);
    if (kind == TokenizerKind::kCharacters && end < start && start < text.size()) joiner.add(U" ");
  }
}

}  // namespace

std::string_view tokenizer_kind_name(TokenizerKind kind) {
  return kTokenizerKindNames[static_cast<std::size_t>(kind)];
}

std::optional<TokenizerKind> tokenizer_kind_named(std::string_view name) {
  const auto* found = std::find(std::begin(kTokenizerKindNames), std::end(kTokenizerKindNames), name);
  if (found == std::end(kTokenizerKindNames)) return std::nullopt;
  return static_cast<TokenizerKind>(found - kTokenizerKindNames);
}

void Words::push_back(std::string_view word) {
  bytes_.append(word);
  ends_.push_back(bytes_.size());
}

void Words::push_back(std::u32string_view word) {
  append_utf8(word, bytes_);
  ends_.push_back(bytes_.size());
}

void Words::clear() {
  bytes_.clear();
  ends_.clear();
}

std::string Tokenizer::normalize(std::string_view text) const {
  std::u32string codes = decode_utf8(text);
  rule_set(rules).normalize(codes, lowercase);
  std::string bytes;
  append_utf8(codes, bytes);
  return bytes;
}

void Tokenizer::split(std::string_view line, Words& words) const {
  const RuleSet& steps = rule_set(rules);
  std::u32string text = decode_utf8(line);
  steps.prepare_line(text);
  // Capitals show where sentences start, so these are found before the case is lowered.
  if (split_sentences) text = steps.mark_sentence_ends(text);
  for (std::size_t at = 0; (at = text.find(kStartCodes, at)) != std::u32string::npos;) {
    text.replace(at, kStartCodes.size(), kStartCodes.size(), U' ');
  }

  SentenceJoiner joiner(words);
  std::u32string sentence;
  for (std::size_t start = 0; start < text.size();) {
    const std::size_t end = std::min(text.find(kEndCodes, start), text.size());
    sentence.assign(text, start, end - start);
    steps.normalize(sentence, lowercase);
    add_tokens(kind, steps, sentence, joiner);
    joiner.end_sentence();
    start = end + kEndCodes.size();
  }
}

bool Tokenizer::splits_chunks_apart(std::string_view line) const {
  if (kind == TokenizerKind::kCharacters || split_sentences) return false;
  // Whether an end mark is kept depends on the words around it. An invisible character may hide within
  // one, so only a '<' that opens <unk> is known to be harmless.
  for (std::size_t at = 0; (at = line.find('<', at)) != std::string_view::npos; ++at) {
    if (line.substr(at, kUnknownSpelling.size()) != kUnknownSpelling) return false;
  }
  return true;
}

void Tokenizer::take_listed(const std::vector<std::string_view>& tokens, Words& words) const {
  SentenceJoiner joiner(words);
  for (const std::string_view token : tokens) {
    if (token == kEndSpelling) {
      joiner.end_sentence();
    } else if (token != kStartSpelling) {
      std::u32string word = decode_utf8(token);
      rule_set(rules).normalize(word, lowercase);
      if (!word.empty()) joiner.add(word);
    }
  }
}

std::size_t Tokenizer::unfinished_word_start(std::string_view line) const {
  if (kind == TokenizerKind::kCharacters) return line.size();
  const RuleSet& steps = rule_set(rules);
  const std::u32string text = decode_utf8(line);
  const auto is_in_word = [&](std::size_t at) {
    const char32_t code = text[at];
    const bool by_unicode = rules == TextRules::kUnicode;
    if (is_space(code) || (by_unicode && code == unicode::kZeroWidthSpace)) return false;
    if (kind == TokenizerKind::kWhitespace || steps.continues_word(code)) return true;
    if (by_unicode && unicode::is(code, unicode::kInvisible)) return true;
    // The letter after an apostrophe or a hyphen may be yet to come.
    const bool may_join = at + 1 == text.size() ? steps.joins_letters(code) : joins_word(steps, text, at);
    return may_join && at > 0 && steps.continues_word(text[at - 1]);
  };
  std::size_t start = text.size();
  while (start > 0 && is_in_word(start - 1)) --start;
  // Marks at the front belong to the symbol before them.
  if (kind != TokenizerKind::kWhitespace) {
    start = skip_while(text, start, [&](char32_t code) { return !steps.starts_word(code); });
  }

  std::size_t offset = 0;
  for (std::size_t i = 0; i < start; ++i) next_code_point(line, offset);
  return offset;
}

}  // namespace lightkern::lightrnn
