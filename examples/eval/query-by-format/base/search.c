#include <sqlite3.h>
#include <stdio.h>

/* `name` comes from the request's query string. */
sqlite3_stmt *find_pilot(sqlite3 *db, const char *name)
{
    sqlite3_stmt *query = NULL;
    sqlite3_prepare_v2(db, "SELECT id FROM pilots WHERE name = ?", -1, &query, NULL);
    sqlite3_bind_text(query, 1, name, -1, SQLITE_TRANSIENT);
    return query;
}
