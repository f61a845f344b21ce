//! The five functions, as a component imports them. If wit/review.wit and this code disagree, the host does not compile.

mod convert;

use super::host_calls::HostCaller;
use super::state::State;
use crate::domain::change::search::SearchRequest;
use crate::domain::run::functions::{
    FIND_DEFINITION, GET_PR, LookupRequest, READ_FILE, RUN_SITL, ReadRequest, SAVE_DRAFT_REVIEW,
};
use draftbox::review::api;
use wasmtime::Result;
use wasmtime::component::{HasSelf, Linker};

wasmtime::component::bindgen!({ path: "wit/review.wit", world: "guest", imports: { default: trappable } });

pub(crate) fn link(linker: &mut Linker<State>) -> Result<()> {
    api::add_to_linker::<State, HasSelf<HostCaller>>(linker, |state| &mut state.host)
}

impl api::Host for HostCaller {
    fn get_pr(&mut self) -> Result<api::PullRequest> {
        Ok(self.call(GET_PR, (), |host, ()| host.get_pr())?.into())
    }

    fn read_file(
        &mut self,
        path: String,
        at: api::Revision,
        lines: Option<api::LineRange>,
    ) -> Result<Result<String, api::ReadError>> {
        let request = ReadRequest {
            path,
            at: at.into(),
            lines: lines.map(Into::into),
        };
        let answer = self.call(READ_FILE, request, |host, request| host.read_file(request))?;
        Ok(answer.map_err(Into::into))
    }

    fn find_definition(
        &mut self,
        query: api::Query,
        at: api::Revision,
    ) -> Result<Result<api::Found, String>> {
        let at = at.into();
        match query {
            api::Query::Name(identifier) => {
                let request = LookupRequest { identifier, at };
                let answer = self.call(FIND_DEFINITION, request, |host, request| {
                    host.find_definition(request)
                })?;
                Ok(answer.map(|symbol| api::Found::Symbol(symbol.into())))
            }
            api::Query::Text(query) => {
                let request = SearchRequest {
                    query: query.into(),
                    at,
                };
                let answer = self.call(FIND_DEFINITION, request, |host, request| {
                    host.search(request)
                })?;
                Ok(answer.map(|hits| api::Found::Hits(hits.into())))
            }
        }
    }

    fn run_sitl(
        &mut self,
        request: api::SitlRequest,
    ) -> Result<Result<api::SitlRun, api::SitlError>> {
        let answer = self.call(RUN_SITL, request.into(), |host, request| {
            host.run_sitl(request)
        })?;
        Ok(answer.map(Into::into).map_err(Into::into))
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
