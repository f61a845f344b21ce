//! `draftbox:review@0.2.0`. It has the types of 0.1.0, and differs only in what two functions take.

use super::v0_1::draftbox::review::api as first;
use crate::adapters::wasm::host_calls::HostCaller;
use crate::adapters::wasm::run::State;
use crate::domain::change::search::{Hit, SearchRequest, TextQuery};
use crate::domain::run::functions::{FIND_DEFINITION, SAVE_DRAFT_REVIEW};
use draftbox::review0_2_0::api;
use wasmtime::Result;
use wasmtime::component::{HasSelf, Linker};

wasmtime::component::bindgen!({
    path: ["wit/review.wit", "wit/review-0.2.wit"],
    world: "draftbox:review/guest@0.2.0",
    imports: { default: trappable },
    with: { "draftbox:review/api@0.1.0": crate::adapters::wasm::wit::v0_1::draftbox::review::api },
});

pub fn link(linker: &mut Linker<State>) -> Result<()> {
    api::add_to_linker::<State, HasSelf<HostCaller>>(linker, |state| &mut state.host)
}

impl api::Host for HostCaller {
    fn get_pr(&mut self) -> Result<api::PullRequest> {
        first::Host::get_pr(self)
    }

    fn read_file(
        &mut self,
        path: String,
        at: api::Revision,
        lines: Option<api::LineRange>,
    ) -> Result<Result<String, api::ReadError>> {
        first::Host::read_file(self, path, at, lines)
    }

    fn find_definition(
        &mut self,
        query: api::Query,
        at: api::Revision,
    ) -> Result<Result<api::Found, String>> {
        let api::TextQuery {
            pattern,
            is_regex,
            ignore_case,
            paths,
            context,
            page,
        } = match query {
            api::Query::Name(name) => {
                return Ok(first::Host::find_definition(self, name, at)?.map(api::Found::Symbol));
            }
            api::Query::Text(query) => query,
        };
        let query = TextQuery {
            pattern,
            is_regex,
            ignore_case,
            paths,
            context,
            page,
        };
        let answer = self.call(
            FIND_DEFINITION,
            SearchRequest {
                query,
                at: at.into(),
            },
            |host, request| host.search(request),
        )?;
        Ok(answer.map(|found| {
            let hit = |Hit {
                           path,
                           line,
                           text,
                           before,
                           after,
                       }| api::Hit {
                path,
                line,
                text,
                before,
                after,
            };
            let hits = found.hits.into_iter().map(hit).collect();
            api::Found::Hits(api::Hits {
                hits,
                total: found.total,
                next_page: found.next_page,
            })
        }))
    }

    fn run_sitl(
        &mut self,
        request: api::SitlRequest,
    ) -> Result<Result<api::SitlRun, api::SitlError>> {
        first::Host::run_sitl(self, request)
    }

    fn save_draft_review(
        &mut self,
        draft: api::DraftReview,
        is_final: bool,
    ) -> Result<Result<(), Vec<String>>> {
        self.call(SAVE_DRAFT_REVIEW, draft.into(), move |host, draft| {
            let answer = host.save_draft_review(draft)?;
            host.set_finished(is_final && answer.is_ok());
            Ok(answer)
        })
    }
}
