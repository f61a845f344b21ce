//! `draftbox:review@0.1.0`. If wit/review.wit and this code disagree, the host does not compile.

mod convert;

use crate::adapters::wasm::host_calls::HostCaller;
use crate::adapters::wasm::run::State;
use crate::domain::run::functions::{
    FIND_DEFINITION, GET_PR, LookupRequest, READ_FILE, RUN_SITL, ReadRequest, SAVE_DRAFT_REVIEW,
};
use draftbox::review::api;
use wasmtime::Result;
use wasmtime::component::{HasSelf, Linker};

wasmtime::component::bindgen!({ path: "wit/review.wit", world: "guest", imports: { default: trappable } });

pub fn link(linker: &mut Linker<State>) -> Result<()> {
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
        identifier: String,
        at: api::Revision,
    ) -> Result<Result<api::Symbol, String>> {
        let request = LookupRequest {
            identifier,
            at: at.into(),
        };
        let answer = self.call(FIND_DEFINITION, request, |host, request| {
            host.find_definition(request)
        })?;
        Ok(answer.map(Into::into))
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

    fn save_draft_review(&mut self, draft: api::DraftReview) -> Result<Result<(), Vec<String>>> {
        self.call(SAVE_DRAFT_REVIEW, draft.into(), |host, draft| {
            host.save_draft_review(draft)
        })
    }
}
