#include "lightrnn/runtime/memory/memory.hpp"

#include <algorithm>
#include <cmath>

#include "lightrnn/runtime/text/unicode.hpp"
#include "lightrnn/runtime/text/utf8.hpp"

namespace lightkern::lightrnn {
namespace {

// In words: a few sentences, a topic, an article, and a person's habits.
constexpr Memory::Counts kHalfLifeWords{40, 300, 3000, 30'000};
// The scale of the shortest half-life comes to this every 20,000 words, far short of overflowing.
constexpr double kLargestScale = 1e150;
// What has decayed to this is dropped before it becomes a denormal number, on which processors are slow.
constexpr double kNegligibleCount = 1e-100;
constexpr Memory::Number kEndEntry = 0;

Vector<float> zipf_row_priors(const Model& network) {
  Vector<float> priors = Vector<float>::Zero(network.shape().n_rows);
  for (Symbol row = 0; row < priors.size(); ++row) {
    const Word* words = network.table().words_in(row);
    for (Index column = 0; column < network.table().n_cells_in(row); ++column) {
      if (words[column] != kEmpty) priors(row) += static_cast<float>(zipf_weight(words[column]));
    }
  }
  // No word is ever counted in an empty row, but its prior is a divisor.
  return (priors / priors.sum()).cwiseMax(std::numeric_limits<float>::min());
}

// A memory's file lists its words in UTF-8, with NULs between.
bool can_be_stored(std::string_view spelling) {
  return spelling.size() <= kLongestRememberedBytes && spelling.find('\0') == std::string_view::npos &&
         is_valid_utf8(spelling);
}

bool have_same_words(const Vocabulary& first, const Vocabulary& second) {
  if (&first == &second) return true;
  const WordTrie::Stored one = first.trie().stored(), other = second.trie().stored();
  return first.words_at_ends().text() == second.words_at_ends().text() &&
         one.alphabet.text() == other.alphabet.text() && one.branches.text() == other.branches.text() &&
         one.letters.text() == other.letters.text() && one.ends.text() == other.ends.text();
}

bool is_part_of_word(char32_t code) { return unicode::is(code, unicode::kAlphanumeric | unicode::kMark); }

// In lower case, with plain apostrophes, and without punctuation at its ends. Empty if that is all it has.
std::u32string bare_word(std::string_view spelling) {
  std::u32string letters = unicode::lower_case(decode_utf8(spelling));
  std::replace(letters.begin(), letters.end(), U'\u2019', U'\'');
  letters.erase(std::find_if(letters.rbegin(), letters.rend(), is_part_of_word).base(), letters.end());
  letters.erase(letters.begin(), std::find_if(letters.begin(), letters.end(), is_part_of_word));
  return letters;
}

// Whether `bare` stands in `text` with no letter on either side, as "ann" does in "ann's" but not in "anna".
bool mentions(std::u32string_view text, std::u32string_view bare) {
  for (std::size_t start = 0; (start = text.find(bare, start)) != std::u32string_view::npos; ++start) {
    const std::size_t end = start + bare.size();
    const bool starts_word = start == 0 || !is_part_of_word(text[start - 1]);
    if (starts_word && (end == text.size() || !is_part_of_word(text[end]))) return true;
  }
  return false;
}

// The bare words of what a user wants forgotten: the stop of "Dr. Who" is no secret.
std::vector<std::u32string> bare_words(const Tokenizer& tokenizer, std::string_view text) {
  Words parts;
  tokenizer.split(text, parts);
  std::vector<std::u32string> words;
  for (std::size_t index = 0; index < parts.size(); ++index) {
    if (parts[index] == kEndSpelling || parts[index] == kUnknownSpelling) continue;
    if (std::u32string bare = bare_word(parts[index]); !bare.empty()) words.push_back(std::move(bare));
  }
  return words;
}

}  // namespace

Memory::Memory(LanguageModel model, std::size_t max_words)
    : model_(std::move(model)), max_words_(max_words), row_priors_(zipf_row_priors(*model_.network)) {
  require(1 <= max_words && max_words <= kMostMemoryWords, "max_words must be from 1 to 10,000,000");
  clear();
}

void Memory::clear() {
  history_.clear();
  earlier_follower_.clear();
  entries_.clear();
  spellings_.clear();
  entry_of_key_.clear();
  row_counts_.assign(static_cast<std::size_t>(row_priors_.size()), Counts{});
  unknown_counts_.fill(0);
  scale_.fill(1);
  add_entry({key_of_known(kEndMark), model_.network->table().row(kEndMark), 0}, kEndSpelling);
}

void Memory::learn(std::string_view text, bool ends_sentence) {
  Words words;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find_first_of("\r\n", start), text.size());
    model_.tokenizer.split(text.substr(start, end - start), words);
    learn(words, ends_sentence || end < text.size());
    start = end + 1;
  }
}

void Memory::learn(const Words& words, bool ends_sentence) {
  for (std::size_t index = 0; index < words.size(); ++index) add(Token::of(*model_.vocabulary, words[index]));
  if (ends_sentence && !history_.empty() && history_.back() != kEndEntry) add(kEndMark);
}

void Memory::add(const Token& given) {
  if (size() == max_words_) {
    const auto n_dropped = static_cast<std::ptrdiff_t>((max_words_ + 3) / 4);
    relearn({history_.begin() + n_dropped, history_.end()});
  }
  const Token token = can_be_stored(given.new_spelling) ? given : Token{kUnknownWord};
  Number entry = find(token.key());
  if (entry == kNone) {
    entry = add_entry({token.key(), model_.network->table().row(token.word),
                       token.is_new() ? model_.log_share_of_new_word(token.new_spelling) : 0},
                      token.is_new() ? token.new_spelling : model_.vocabulary->spelling(token.word));
  }
  append(entry);
}

// A user may name a word that was learned as one token of a list, or one that the tokenizer would trim.
std::vector<WordKey> Memory::keys_named_by(std::string_view word) const {
  const std::string whole = model_.tokenizer.normalize(word);
  if (whole.empty() || whole == kEndSpelling) return {};
  const WordKey key = Token::of(*model_.vocabulary, whole).key();
  if (find(key) != kNone) return {key};
  Words parts;
  model_.tokenizer.split(word, parts);
  std::vector<WordKey> keys;
  for (std::size_t index = 0; index < parts.size(); ++index) {
    if (parts[index] != kEndSpelling) keys.push_back(Token::of(*model_.vocabulary, parts[index]).key());
  }
  return keys;
}

bool Memory::has(std::string_view word) const {
  const std::vector<WordKey> keys = keys_named_by(word);
  return !keys.empty() &&
         std::all_of(keys.begin(), keys.end(), [&](WordKey key) { return find(key) != kNone; });
}

std::size_t Memory::forget(std::string_view word) {
  std::vector<bool> is_forgotten(entries_.size());
  const std::vector<std::u32string> unwanted = bare_words(model_.tokenizer, word);
  for (Number entry = kEndEntry + 1; entry < entries_.size(); ++entry) {
    if (spelling(entry) == kUnknownSpelling) continue;
    const std::u32string held = bare_word(spelling(entry));
    is_forgotten[entry] = std::any_of(unwanted.begin(), unwanted.end(),
                                      [&](const std::u32string& bare) { return mentions(held, bare); });
  }
  // A mark or an emoji has no letters, and goes only when nothing else is named.
  for (const WordKey key : unwanted.empty() ? keys_named_by(word) : std::vector<WordKey>()) {
    if (find(key) != kNone) is_forgotten[find(key)] = true;
  }
  std::vector<Number> kept;
  std::size_t n_forgotten = 0;
  for (const Number entry : history_) {
    const bool ends_no_words = entry == kEndEntry && (kept.empty() || kept.back() == kEndEntry);
    if (is_forgotten[entry]) {
      ++n_forgotten;
    } else if (!ends_no_words) {
      kept.push_back(entry);
    }
  }
  if (n_forgotten > 0) relearn(kept);
  return n_forgotten;
}

bool Memory::suits(const LanguageModel& other) const {
  const Model &network = *model_.network, &other_network = *other.network;
  const Tokenizer& tokenizer = model_.tokenizer;
  const bool has_same_table =
      &network == &other_network || (network.shape().n_rows == other_network.shape().n_rows &&
                                     network.shape().n_dedicated == other_network.shape().n_dedicated &&
                                     network.table().cells() == other_network.table().cells());
  return has_same_table && have_same_words(*model_.vocabulary, *other.vocabulary) &&
         tokenizer.kind == other.tokenizer.kind && tokenizer.lowercase == other.tokenizer.lowercase &&
         tokenizer.rules == other.tokenizer.rules && !model_.speller == !other.speller;
}

Memory::Number Memory::find(WordKey key) const {
  const auto found = entry_of_key_.find(key);
  return found == entry_of_key_.end() ? kNone : found->second;
}

Memory::Number Memory::add_entry(const Entry& entry, std::string_view spelling) {
  const auto number = static_cast<Number>(entries_.size());
  entries_.push_back({entry.key, entry.row, entry.log_share});
  spellings_.push_back(spelling);
  entry_of_key_.emplace(entry.key, number);
  return number;
}

void Memory::append(Number entry) {
  Entry& before = entries_[history_.empty() ? kEndEntry : history_.back()];
  earlier_follower_.push_back(before.last_follower);
  before.last_follower = static_cast<Number>(history_.size());
  history_.push_back(entry);

  static const Counts growth = [] {
    Counts factors = kHalfLifeWords;
    for (double& factor : factors) factor = std::exp2(1 / factor);
    return factors;
  }();
  Entry& added = entries_[entry];
  for (std::size_t index = 0; index < kHalfLives; ++index) {
    scale_[index] *= growth[index];
    // With this weight, the counts of a long text come to 1.
    const double count = scale_[index] * (1 - 1 / growth[index]);
    added.counts[index] += count;
    row_counts_[added.row][index] += count;
    if (word_of_key(added.key) == kUnknownWord) unknown_counts_[index] += count;
  }
  if (scale_.front() > kLargestScale) rescale();
}

void Memory::rescale() {
  const auto divide = [&](Counts& counts) {
    for (std::size_t index = 0; index < kHalfLives; ++index) {
      const double count = counts[index] / scale_[index];
      counts[index] = count < kNegligibleCount ? 0 : count;
    }
  };
  for (Entry& entry : entries_) divide(entry.counts);
  for (Counts& counts : row_counts_) divide(counts);
  divide(unknown_counts_);
  scale_.fill(1);
}

void Memory::relearn(const std::vector<Number>& kept) {
  const std::vector<Entry> old_entries = std::move(entries_);
  const Words old_spellings = std::move(spellings_);
  clear();
  std::vector<Number> new_number(old_entries.size(), kNone);
  new_number[kEndEntry] = kEndEntry;
  for (const Number old : kept) {
    if (new_number[old] == kNone) new_number[old] = add_entry(old_entries[old], old_spellings[old]);
    append(new_number[old]);
  }
}

}  // namespace lightkern::lightrnn
