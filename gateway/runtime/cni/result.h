/* The result of ADD (CNI specification, section 5), and what CHECK holds it against. */
#pragma once

#include "gateway/runtime/cni/link_state.h"
#include "gateway/runtime/cni/request.h"

/* Checks the shape of prevResult, which CHECK must have and ADD may. */
must_check enum cni_code cni_result_check_previous(const struct cni_request *request,
						   struct error *err);

/* In the form of the request's version: the previous result, if any, with our link added. */
must_check json_t *cni_result_make(const struct cni_request *request,
				   const struct cni_link_state *survey);

/* Whether all of ours that the previous result lists is still there. */
must_check int cni_result_compare(const struct cni_request *request,
				  const struct cni_link_state *survey, struct error *err);
