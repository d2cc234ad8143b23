/* What `query` can ask of a daemon, beside the reports of the registry. */
#pragma once

typedef struct {
    const char *word, *summary;
    const char *method; /* NULL if it needs no request */
    const char *route;  /* absolute, or what follows the run's */
} pc_query_word;

/* It ends in a row of zeros. */
extern const pc_query_word pc_query_words[];
