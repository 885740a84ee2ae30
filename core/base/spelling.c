// "Did you mean": the candidate that is closest to a mistyped word.
#include "core/base/spelling.h"

#include "core/base/integer.h"

#include <string.h>

enum { LONGEST_WORD = 64 };

static int lower(char c) {
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

// Counts insertions, deletions, replacements and swaps of neighbours, whatever the case.
static int edit_distance(const char *a, int a_length, const char *b, int b_length) {
    int rows[3][LONGEST_WORD + 1] = {{0}};
    for (int j = 0; j <= b_length; j++) rows[0][j] = j;
    for (int i = 1; i <= a_length; i++) {
        int *row = rows[i % 3], *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
        row[0] = i;
        for (int j = 1; j <= b_length; j++) {
            int replaced = above[j - 1] + (lower(a[i - 1]) != lower(b[j - 1]));
            row[j] = (int)least(replaced, least(above[j], row[j - 1]) + 1);
            if (i > 1 && j > 1 && lower(a[i - 1]) == lower(b[j - 2]) && lower(a[i - 2]) == lower(b[j - 1]))
                lower_to(&row[j], two_above[j - 2] + 1);
        }
    }
    return rows[a_length % 3][b_length];
}

void spelling_consider(Suggestion *spelling, const char *candidate) {
    size_t word_length = strlen(spelling->word), length = strlen(candidate);
    if (word_length > LONGEST_WORD || length > LONGEST_WORD) return;
    int distance = edit_distance(spelling->word, (int)word_length, candidate, (int)length);
    int allowed = (int)(word_length > length ? word_length : length) / 3;
    if (distance > allowed || (spelling->best && distance >= spelling->distance)) return;
    spelling->best = candidate;
    spelling->distance = distance;
}
