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

/* The addresses that a delegate gave `interface` in `netns`. A second network is an error. */
must_check int cni_result_read_addresses(const json_t *result, const char *netns,
					 const char *interface, struct fence_addresses *addresses,
					 struct error *err);

/* A delegate's result in the form of the request's version, with the pod in place of `side`. */
must_check json_t *cni_result_adopt(const struct cni_request *request, const json_t *given,
				    const char *side);

/* Whether a pod's link is up. One without its IPv4 address is gVisor's, which takes that over. */
must_check int cni_result_compare_pod(const struct cni_request *request,
				      const struct fence_addresses *addresses,
				      const struct cni_link_state *survey, struct error *err);

/* Whether all of ours that the previous result lists is still there. */
must_check int cni_result_compare(const struct cni_request *request,
				  const struct cni_link_state *survey, struct error *err);
