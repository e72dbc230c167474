package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/local/terraform-provider-bay/internal/netdriver"
	"terraform.local/local/terraform-provider-bay/internal/spec"
)

type enginesDataSource struct{}

func newEnginesDataSource() datasource.DataSource { return enginesDataSource{} }

func (enginesDataSource) Metadata(_ context.Context, req datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_engines"
}

func (enginesDataSource) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	labels := schema.MapNestedAttribute{
		Computed: true, MarkdownDescription: "Its labels and those of its network drivers and add-ons, by name.",
		NestedObject: schema.NestedAttributeObject{Attributes: attributes{
			"type":           computedString("What kind of value it takes."),
			"default":        computedString("Its value in a new cluster if it is left out, or null."),
			"network_driver": computedString("The driver that it belongs to, or null."),
			"change":         computedString("What a change causes: `in place`, `new masters`, `new nodes` or `new cluster`."),
			"per_group":      schema.BoolAttribute{Computed: true, MarkdownDescription: "Whether a node group can have a value of its own."},
			"description":    computedString("What it means."),
		}},
	}
	resp.Schema = dataSourceSchema("The engines, network drivers and labels of this release. It needs no credentials.", attributes{
		"engines": schema.MapNestedAttribute{
			Computed: true, MarkdownDescription: "Each value of a template's `coe`.",
			NestedObject: schema.NestedAttributeObject{Attributes: attributes{
				"network_drivers":        computedStrings("The drivers that work with it."),
				"default_network_driver": computedString("The driver of a template that names none."),
				"labels":                 labels,
			}},
		},
		"refused_labels": schema.MapAttribute{Computed: true, ElementType: types.StringType, MarkdownDescription: "Magnum's labels that are errors, each with its reason."},
	})
}

type engineModel struct {
	Drivers       []string              `tfsdk:"network_drivers"`
	DefaultDriver string                `tfsdk:"default_network_driver"`
	Labels        map[string]labelModel `tfsdk:"labels"`
}

type labelModel struct {
	Type        string  `tfsdk:"type"`
	Default     *string `tfsdk:"default"`
	Driver      *string `tfsdk:"network_driver"`
	Change      string  `tfsdk:"change"`
	PerGroup    bool    `tfsdk:"per_group"`
	Description string  `tfsdk:"description"`
}

func (enginesDataSource) Read(ctx context.Context, _ datasource.ReadRequest, resp *datasource.ReadResponse) {
	engines, refused := map[string]engineModel{}, map[string]string{}
	for _, name := range spec.Engines {
		engine := engineModel{netdriver.Names(name), netdriver.Default(name), map[string]labelModel{}}
		for _, l := range spec.Labels {
			if l.Refusal != "" {
				refused[l.Name] = l.Refusal
			} else if l.IsFor(name) {
				engine.Labels[l.Name] = labelModel{string(l.Type), orNull(l.Default), orNull(l.Driver), string(l.Effect), l.PerGroup, l.Help}
			}
		}
		engines[name] = engine
	}
	setAll(ctx, &resp.State, map[string]any{"engines": engines, "refused_labels": refused}, &resp.Diagnostics)
}
